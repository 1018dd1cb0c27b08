create table customers (
    id text primary key,
    name text not null,
    born_on text not null,
    email text not null,
    phone text not null,
    address text not null,
    email_changed_on text,
    phone_changed_on text,
    identity_level text not null default 'full' check (identity_level in ('basic', 'full')),
    plan text not null default 'standard' check (plan in ('standard', 'plus', 'metal')),
    plan_since text not null
);
create table security_codes (
    id text primary key references customers,
    code text not null,
    confirmed integer not null default 0
);
create table identity_documents (
    id text primary key,
    customer_id text not null references customers,
    kind text not null,
    name text not null,
    born_on text not null,
    expires_on text not null,
    selfie_score integer not null,
    status text not null default 'pending'
);
create table accounts (
    id text primary key,
    customer_id text not null references customers,
    kind text not null check (kind in ('checking', 'savings')),
    status text not null default 'open' check (status in ('open', 'restricted', 'closed')),
    opened_on text not null,
    balance_cents integer not null check (balance_cents >= 0),
    atm_limit_cents integer not null default 30000,
    spending_limit_cents integer not null default 200000,
    transfer_limit_cents integer not null default 500000
);
create table cards (
    id text primary key,
    account_id text not null references accounts,
    last_four text not null,
    kind text not null default 'physical' check (kind in ('physical', 'virtual')),
    status text not null default 'active' check (status in ('active', 'frozen', 'blocked')),
    status_reason text
);
create table card_orders (
    id text primary key,
    card_id text not null references cards,
    reason text not null,
    shipping text not null check (shipping in ('standard', 'express')),
    fee_cents integer not null,
    ordered_on text not null
);
create table transactions (
    id text primary key,
    account_id text not null references accounts,
    card_id text references cards,
    kind text not null check (kind in ('purchase', 'refund', 'deposit', 'fee')),
    description text not null,
    cents integer not null check (cents > 0),
    made_on text not null,
    status text not null default 'posted' check (status in ('pending', 'posted', 'declined'))
);
create table disputes (
    id text primary key,
    transaction_id text not null references transactions,
    reason text not null,
    cents integer not null,
    credit_cents integer not null,
    status text not null default 'open' check (status in ('open', 'won', 'lost'))
);
create table fee_refunds (
    id text primary key,
    transaction_id text not null references transactions,
    reason text not null check (reason in ('goodwill', 'bank_error')),
    cents integer not null,
    refunded_on text not null
);
create table payees (
    id text primary key,
    customer_id text not null references customers,
    name text not null,
    bank_account text not null,
    added_on text not null
);
create table transfers (
    id text primary key,
    account_id text not null references accounts,
    payee_id text not null references payees,
    method text not null check (method in ('ach', 'instant', 'wire')),
    cents integer not null,
    fee_cents integer not null default 0,
    send_on text not null,
    status text not null default 'sent' check (status in ('scheduled', 'sent', 'cancelled', 'recall_requested'))
);
create table cases (
    id text primary key,
    customer_id text not null references customers,
    team text not null,
    priority text not null check (priority in ('normal', 'urgent')),
    summary text
);
create table refusals (id text primary key, customer_id text not null references customers, reason text not null, note text);
