create table tickets (id integer primary key, subject text not null, status text not null);

insert into tickets values (1, 'Printer jams', 'open'), (2, 'Laptop needs a new battery', 'open');
