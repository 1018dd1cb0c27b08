create table customers (
    id text primary key,
    name text not null,
    email text not null,
    born_on text not null,
    joined_on text not null
);
create table policies (
    id text primary key,
    customer_id text not null references customers,
    plan text not null check (plan in ('basic', 'plus', 'premier')),
    status text not null default 'active' check (status in ('active', 'lapsed', 'cancelled')),
    starts_on text not null,
    paid_through text not null,
    daily_premium_cents integer not null,
    weather_hold integer not null default 0,
    lapsed_on text,
    cancelled_on text,
    next_bill_fee_cents integer not null default 0
);
create table vin_records (
    vin text primary key,
    year integer not null,
    model text not null,
    value_cents integer not null,
    title text not null default 'clean' check (title in ('clean', 'salvage'))
);
create table vehicles (
    id text primary key,
    policy_id text not null references policies,
    vin text not null references vin_records,
    coverage text not null check (coverage in ('liability', 'full')),
    deductible_cents integer,
    financed integer not null default 0,
    starts_on text not null,
    ends_on text
);
create table driving_records (
    license text primary key,
    name text not null,
    born_on text not null,
    status text not null default 'valid' check (status in ('valid', 'suspended', 'expired')),
    points integer not null default 0,
    dui_on text
);
create table drivers (
    id text primary key,
    policy_id text not null references policies,
    license text not null references driving_records,
    rating text not null check (rating in ('standard', 'youthful', 'surcharged', 'excluded'))
);
create table discounts (
    id text primary key,
    policy_id text not null references policies,
    kind text not null,
    percent integer not null check (percent > 0)
);
create table claims (
    id text primary key,
    vehicle_id text not null references vehicles,
    kind text not null,
    loss_on text not null,
    deductible_cents integer not null,
    queue text not null default 'standard',
    status text not null default 'open' check (status in ('open', 'approved', 'closed')),
    estimate_cents integer,
    shop_days integer,
    description text
);
create table claim_payments (
    id text primary key,
    claim_id text not null references claims,
    kind text not null check (kind in ('repair', 'rental', 'towing')),
    payee text not null check (payee in ('policyholder', 'shop')),
    cents integer not null
);
create table invoices (
    id text primary key,
    policy_id text not null references policies,
    due_on text not null,
    cents integer not null,
    status text not null default 'open' check (status in ('open', 'paid')),
    late_fee_cents integer not null default 0,
    fee_waived_on text,
    extended_to text
);
create table payment_methods (
    id text primary key,
    customer_id text not null references customers,
    label text not null,
    expires_on text
);
create table payments (
    id text primary key,
    invoice_id text not null references invoices,
    method_id text not null references payment_methods,
    cents integer not null
);
create table refunds (id text primary key, policy_id text not null references policies, cents integer not null);
create table referrals (
    id text primary key,
    policy_id text not null references policies,
    team text not null,
    summary text
);
create table denials (id text primary key, policy_id text not null references policies, reason text not null, note text);
