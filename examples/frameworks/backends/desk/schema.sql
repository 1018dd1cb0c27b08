create table tickets (id integer primary key, customer text not null, subject text not null, status text not null);

insert into tickets values
    (1, 'ada@example.com', 'Parcel is late', 'open'),
    (2, 'ada@example.com', 'Wrong size', 'open');
