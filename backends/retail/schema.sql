create table customers (
    id text primary key,
    name text not null,
    email text not null,
    tier text not null default 'standard' check (tier in ('standard', 'plus'))
);
create table addresses (
    id text primary key,
    customer_id text not null references customers,
    street text not null,
    city text not null,
    postcode text not null
);
create table products (
    sku text primary key,
    name text not null,
    category text not null,
    price_cents integer not null,
    stock integer not null check (stock >= 0),
    warranty_months integer not null,
    sale_terms text not null default 'regular' check (sale_terms in ('regular', 'final_sale', 'made_to_order'))
);
create table promotions (
    code text primary key,
    percent_off integer not null,
    minimum_cents integer not null,
    cap_cents integer not null,
    ends_on text not null,
    audience text not null default 'everyone'
);
create table orders (
    id text primary key,
    customer_id text not null references customers,
    address_id text not null references addresses,
    placed_on text not null,
    status text not null check (status in ('processing', 'packed', 'shipped', 'delivered', 'cancelled')),
    shipping_cents integer not null,
    paid_with text not null default 'card' check (paid_with in ('card', 'gift_card'))
);
create table order_items (
    id text primary key,
    order_id text not null references orders,
    sku text not null references products,
    quantity integer not null check (quantity > 0),
    unit_cents integer not null
);
create table charges (
    id text primary key,
    order_id text not null references orders,
    cents integer not null check (cents > 0),
    status text not null default 'captured' check (status in ('authorized', 'captured', 'disputed'))
);
create table shipments (
    id text primary key,
    order_id text not null references orders,
    status text not null check (status in ('in_transit', 'exception', 'delivered')),
    promised_on text not null,
    delivered_on text,
    signed_by text
);
create table traces (
    id text primary key,
    shipment_id text not null references shipments,
    status text not null default 'open'
);
create table returns (
    id text primary key,
    item_id text not null references order_items,
    quantity integer not null check (quantity > 0),
    reason text not null,
    fee_cents integer not null,
    status text not null default 'authorized' check (status in ('authorized', 'received', 'closed')),
    inspection text
);
create table replacements (
    id text primary key,
    item_id text not null references order_items,
    quantity integer not null check (quantity > 0),
    reason text not null
);
create table refunds (
    id text primary key,
    order_id text not null references orders,
    cents integer not null check (cents > 0),
    method text not null,
    reason text not null
);
create table tickets (
    id text primary key,
    order_id text not null references orders,
    status text not null default 'open' check (status in ('open', 'pending', 'hold', 'solved', 'closed')),
    team text not null default 'support',
    note text not null default ''
);
create table denials (
    id text primary key,
    ticket_id text not null references tickets,
    reason text not null
);
