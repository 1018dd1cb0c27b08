create table orders (id integer primary key, email text not null, item text not null, paid_cents integer not null);
create table refunds (
    id integer primary key,
    order_id integer not null references orders,
    cents integer not null,
    reason text not null,
    created_at text not null default current_timestamp
);

insert into orders values
    (1, 'customer@example.com', 'teapot', 3400),
    (2, 'customer@example.com', 'kettle', 5200),
    (3, 'other@example.com', 'teapot', 3400);
