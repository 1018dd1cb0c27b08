create table employees (
    id text primary key,
    name text not null,
    email text not null,
    grade text not null check (grade in ('analyst', 'consultant', 'manager', 'partner')),
    status text not null default 'active',
    clearance_ends_on text,
    shareholdings text
);
create table clients (
    id text primary key,
    name text not null,
    parent_company text,
    sector text not null default 'private',
    credit_hold integer not null default 0,
    needs_po integer not null default 0
);
create table conflicts (
    id text primary key,
    party text not null,
    kind text not null check (kind in ('audit_client', 'adverse_party', 'exclusivity')),
    ends_on text
);
create table engagements (
    id text primary key,
    client_id text not null references clients,
    name text not null,
    partner_id text not null references employees,
    manager_id text references employees,
    budget_cents integer not null check (budget_cents > 0),
    ends_on text not null,
    status text not null default 'active'
);
create table rate_card (grade text primary key, hourly_cents integer not null);
create table rates (
    engagement_id text references engagements,
    grade text references rate_card,
    hourly_cents integer not null,
    primary key (engagement_id, grade)
);
create table assignments (
    id text primary key,
    employee_id text not null references employees,
    engagement_id text not null references engagements,
    percent integer not null,
    starts_on text not null,
    ends_on text not null check (ends_on >= starts_on)
);
create table time_entries (
    id text primary key,
    employee_id text not null references employees,
    engagement_id text not null references engagements,
    worked_on text not null,
    hours real not null check (hours > 0),
    status text not null default 'submitted'
);
create table expenses (
    id text primary key,
    employee_id text not null references employees,
    engagement_id text not null references engagements,
    category text not null,
    spent_on text not null,
    cents integer not null check (cents > 0),
    status text not null default 'submitted',
    reviewer_id text references employees,
    note text
);
create table invoices (
    id text primary key,
    engagement_id text not null references engagements,
    cents integer not null,
    issued_on text not null,
    due_on text not null,
    po_number text,
    status text not null default 'unpaid'
);
create table credit_notes (
    id text primary key,
    invoice_id text not null references invoices,
    cents integer not null,
    reason text not null
);
create table declines (id text primary key, requester_id text not null references employees, reason text not null, note text);
create table escalations (id text primary key, requester_id text not null references employees, team text not null, note text);
