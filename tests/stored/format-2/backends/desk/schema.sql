create table tickets (id text primary key, status text not null);
insert into tickets values ('T-1', 'open'), ('T-2', 'open');
