create table users (
    id text primary key,
    name text not null,
    email text not null,
    department text not null,
    manager_id text references users,
    account text not null default 'active' check (account in ('active', 'locked', 'disabled')),
    contractor integer not null default 0,
    vip integer not null default 0,
    legal_hold integer not null default 0,
    last_day text
);
create table services (
    id text primary key,
    name text not null,
    tier integer not null check (tier between 1 and 3),
    owner_id text not null references users,
    restricted integer not null default 0,
    conflicts_with text references services,
    vendor_monthly_cents integer
);
create table incidents (
    id text primary key,
    service_id text not null references services,
    reporter_id text not null references users,
    summary text not null,
    priority text not null,
    status text not null default 'open',
    parent_id text references incidents,
    opened_at text not null,
    paused_hours integer not null default 0,
    resolved_at text,
    resolution text
);
create table changes (
    id text primary key,
    service_id text not null references services,
    requester_id text not null references users,
    summary text not null,
    kind text not null,
    starts_at text not null,
    ends_at text not null check (ends_at > starts_at),
    rollback_plan text,
    risk text,
    tested integer not null default 0,
    status text not null default 'pending',
    decided_by text references users
);
create table outages (
    id text primary key,
    service_id text not null references services,
    day text not null,
    minutes integer not null,
    planned integer not null default 0
);
create table credit_claims (
    id text primary key,
    service_id text not null references services,
    month text not null,
    cents integer not null check (cents > 0)
);
create table approvals (
    id text primary key,
    user_id text not null references users,
    approver_id text not null references users,
    subject_id text not null,
    role text,
    status text not null default 'approved'
);
create table grants (
    id text primary key,
    user_id text not null references users,
    service_id text not null references services,
    role text not null,
    expires_on text
);
create table recoveries (id text primary key, user_id text not null references users, action text not null, day text not null);
create table assets (
    id text primary key,
    kind text not null check (kind in ('laptop', 'phone', 'monitor')),
    model text not null,
    user_id text references users,
    status text not null default 'in_use',
    purchased_on text not null,
    warranty_ends_on text,
    encrypted integer not null default 1,
    protection text,
    fee_cents integer not null default 0
);
create table products (
    id text primary key,
    name text not null,
    seats integer not null,
    seat_cents_a_year integer not null,
    banned integer not null default 0
);
create table licences (
    id text primary key,
    product_id text not null references products,
    user_id text not null references users,
    last_used_on text
);
create table denials (id text primary key, requester_id text not null references users, reason text not null, note text);
create table referrals (id text primary key, requester_id text not null references users, queue text not null, note text);
