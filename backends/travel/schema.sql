create table travelers (
    id text primary key,
    name text not null,
    email text not null,
    tier text not null default 'member' check (tier in ('member', 'gold'))
);
create table bookings (
    id text primary key,
    traveler_id text not null references travelers,
    booked_at text not null,
    insurance text not null default 'none' check (insurance in ('none', 'trip_cover'))
);
create table flights (
    id text primary key,
    origin text not null,
    destination text not null,
    distance_km integer not null,
    departs_at text not null,
    status text not null default 'scheduled' check (status in ('scheduled', 'delayed', 'cancelled', 'landed')),
    delay_minutes integer not null default 0,
    cause text,
    fare_cents integer not null,
    economy_seats integer not null default 9,
    business_seats integer not null default 4
);
create table seats (
    id text primary key,
    position text not null,
    kind text not null check (kind in ('regular', 'extra_legroom', 'exit_row'))
);
create table tickets (
    id text primary key,
    booking_id text not null references bookings,
    flight_id text not null references flights,
    passenger text not null,
    age integer not null,
    fare text not null check (fare in ('saver', 'standard', 'flex')),
    paid_cents integer not null,
    cabin text not null default 'economy' check (cabin in ('economy', 'business')),
    seat text references seats,
    bags integer not null default 0 check (bags >= 0),
    status text not null default 'confirmed' check (status in ('confirmed', 'cancelled', 'flown', 'no_show'))
);
create table bag_reports (
    id text primary key,
    ticket_id text not null references tickets,
    missing_since text not null,
    returned_on text
);
create table rooms (
    id text primary key,
    hotel text not null,
    name text not null,
    sleeps integer not null,
    nightly_cents integer not null,
    rooms_left integer not null
);
create table stays (
    id text primary key,
    booking_id text not null references bookings,
    room_id text not null references rooms,
    check_in text not null,
    nights integer not null check (nights > 0),
    rate text not null check (rate in ('refundable', 'prepaid')),
    paid_nightly_cents integer not null,
    status text not null default 'confirmed' check (status in ('confirmed', 'cancelled'))
);
create table charges (
    id text primary key,
    booking_id text not null references bookings,
    cents integer not null check (cents > 0),
    reason text not null
);
create table refunds (
    id text primary key,
    booking_id text not null references bookings,
    cents integer not null check (cents > 0),
    form text not null,
    reason text not null
);
create table mile_entries (
    id text primary key,
    traveler_id text not null references travelers,
    ticket_id text references tickets,
    miles integer not null,
    reason text not null
);
create table referrals (
    id text primary key,
    booking_id text not null references bookings,
    desk text not null,
    summary text not null
);
create table denials (
    id text primary key,
    booking_id text not null references bookings,
    reason text not null
);
