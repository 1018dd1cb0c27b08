create table invoices (
    id text primary key,
    customer text not null,
    month text not null,
    paid_on date not null,
    total numeric(9, 2) not null,
    credited numeric(9, 2) not null default 0 check (credited between 0 and total)
);

create table credits (
    id integer primary key generated always as identity,
    invoice_id text not null references invoices,
    amount numeric(9, 2) not null check (amount > 0),
    reason text not null,
    issued_at timestamptz not null default now()
);

insert into invoices (id, customer, month, paid_on, total) values
    ('I-1', 'C-100', '2025-11', '2025-11-01', 49.90),
    ('I-2', 'C-100', '2025-12', '2025-12-01', 49.90),
    ('I-3', 'C-200', '2025-12', '2025-12-01', 120.00);
