create table orders (id integer primary key, email varchar not null, status varchar not null, cents integer not null);
create index orders_by_email on orders (email);
create table refunds (
    id integer primary key,
    order_id integer not null references orders,
    cents integer not null,
    made_at datetime not null
);

insert into orders values (1, 'ann@mail.test', 'paid', 4200), (2, 'ann@mail.test', 'shipped', 900);
