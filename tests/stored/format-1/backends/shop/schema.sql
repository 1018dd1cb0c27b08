create table orders (
    id text primary key,
    customer text not null,
    paid_cents integer not null,
    refunded_cents integer not null default 0
);
create table refunds (
    id text primary key,
    order_id text not null references orders,
    cents integer not null,
    reason text not null,
    created_at text not null default current_timestamp
);
create table tickets (
    id text primary key,
    order_id text not null references orders,
    status text not null default 'open',
    note text
);
create table emails (id integer primary key, recipient text not null, body text not null);
