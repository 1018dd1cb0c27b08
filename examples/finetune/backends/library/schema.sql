create table loans (
    id text primary key,
    status text not null default 'out',
    extra_days integer not null default 0
);
