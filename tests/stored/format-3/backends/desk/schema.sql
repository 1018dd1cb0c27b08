create table tickets (id integer primary key, status text not null);
with recursive numbers (n) as (select 1 union all select n + 1 from numbers where n < 1000)
insert into tickets select n, 'open' from numbers;
