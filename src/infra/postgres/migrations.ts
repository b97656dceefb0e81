/** Applied in order, once each. A released migration never changes. */
export const MIGRATIONS: readonly string[] = [
  `
  create schema perdure_log;

  create table perdure_log.identity (id text not null);
  insert into perdure_log.identity values (left(replace(gen_random_uuid()::text, '-', ''), 12));

  create table perdure_log.events (
    position bigint primary key,
    id uuid not null,
    revision int not null,
    stream text collate "C" not null,
    type text not null,
    hash bytea not null,
    header bytea not null,
    content bytea,
    unique (stream, revision)
  );

  create function perdure_log.lock_class() returns int language sql immutable as 'select 1346720769';

  -- Stores a batch of appends, and gives for each the position of its last event, or null on a conflict.
  -- The lock is held to commit, so position order is commit order. The events' bytes come as one run:
  -- hash, header, then content for each event, with a content size of -1 for none.
  create function perdure_log.append(
    streams text[], expected int[], counts int[],
    ids uuid[], types text[], header_sizes int[], content_sizes int[], bytes bytea
  ) returns bigint[] language plpgsql set lock_timeout = '2s' as $$
  declare
    head bigint;
    results bigint[] := '{}';
    stream_at int;
    accepted boolean;
    e int := 0;
    byte int := 1;
  begin
    perform pg_advisory_xact_lock(perdure_log.lock_class(), 0);
    select coalesce(max(position), 0) into head from perdure_log.events;
    for a in 1 .. cardinality(streams) loop
      select revision into stream_at from perdure_log.events where stream = streams[a] order by revision desc limit 1;
      accepted := coalesce(stream_at, -1) = expected[a];
      for n in 1 .. counts[a] loop
        e := e + 1;
        if accepted then
          head := head + 1;
          insert into perdure_log.events values (
            head, ids[e], expected[a] + n, streams[a], types[e],
            substring(bytes from byte for 32),
            substring(bytes from byte + 32 for header_sizes[e]),
            case when content_sizes[e] >= 0 then substring(bytes from byte + 32 + header_sizes[e] for content_sizes[e]) end
          );
        end if;
        byte := byte + 32 + header_sizes[e] + greatest(content_sizes[e], 0);
      end loop;
      if accepted then
        results[a] := head;
      else
        -- A repeat of an append that was stored finds its own last event in place.
        results[a] := (
          select position from perdure_log.events
          where stream = streams[a] and revision = expected[a] + counts[a] and id = ids[e]
        );
      end if;
    end loop;
    return results;
  end $$;

  create schema perdure_keys;

  create table perdure_keys.master (one boolean primary key default true check (one), proof bytea not null);

  create table perdure_keys.subjects (
    ref text primary key,
    lookup text not null unique,
    wrapped_key bytea not null,
    sealed_name bytea not null
  );

  create table perdure_keys.signing (number int primary key, wrapped_key bytea not null);
  create table perdure_keys.items (
    id text collate "C" primary key,
    subject_ref text references perdure_keys.subjects on delete cascade,
    wrapped_key bytea not null
  );
  create index on perdure_keys.items (subject_ref);

  -- A vector tells much of its text, so it goes with the key. It is numbers for pgvector, or else packed as float32.
  create table perdure_ops.embeddings (
    model text collate "C",
    memory text collate "C",
    key_id text collate "C" not null references perdure_keys.items on delete cascade,
    numbers real[],
    packed bytea,
    primary key (model, memory)
  );
  create index on perdure_ops.embeddings (key_id);

  create table perdure_ops.processes (
    id text primary key,
    roles text[] not null,
    lock_key int not null,
    renewed_at timestamptz not null,
    expires_at timestamptz not null
  );

  create function perdure_ops.presence_class() returns int language sql immutable as 'select 1346720770';

  -- A restart of Postgres drops every lock, so those who were alive before it get a moment to come back.
  create view perdure_ops.live_processes as
    select id, roles from perdure_ops.processes
    where expires_at > now() and lock_key in (
      select objid::int from pg_locks
      where locktype = 'advisory' and granted and classid = perdure_ops.presence_class()::oid and objsubid = 2
    ) or renewed_at < pg_postmaster_start_time() and now() < pg_postmaster_start_time() + interval '3 seconds';

  create table perdure_ops.leaders (role text primary key, process text not null);

  create table perdure_ops.model_slots (model text, slot int, process text not null, primary key (model, slot));

  create table perdure_ops.bookmarks (
    name text primary key, log text not null, position text collate "C" not null, since_ms float8 not null, at timestamptz not null
  );
  insert into perdure_ops.bookmarks values ('reactions', '', '', 0, now()), ('seals', '', '', 0, now());
  create table perdure_ops.spend (
    agent text, from_ms bigint, until_ms bigint, tokens float8 not null, usd numeric not null,
    primary key (agent, from_ms, until_ms)
  );
  create unlogged table perdure_ops.reservations (
    task_id text primary key,
    revision int not null,
    worker text not null,
    expires_at timestamptz not null
  );
  `,
];
