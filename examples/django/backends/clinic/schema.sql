create table booking_slot (id integer not null primary key autoincrement, starts datetime not null, free bool not null);
create table booking_appointment (
    id integer not null primary key autoincrement,
    patient varchar(100) not null,
    booked_at datetime not null,
    slot_id bigint not null unique references booking_slot (id) deferrable initially deferred
);

insert into booking_slot values (1, '2026-01-01 08:00:00', 1), (2, '2026-01-01 10:30:00', 1), (3, '2026-01-01 15:00:00', 1);
