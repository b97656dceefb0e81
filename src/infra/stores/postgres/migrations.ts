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
  -- The lock is held to commit, so position order is commit order. A batch names each stream once. An event's
  -- bytes begin at its offset: hash, header, then content, whose size is -1 for none.
  create function perdure_log.append(streams text[], expected int[], counts int[], ids uuid[], types text[], layout int[], bytes bytea)
  returns bigint[] language plpgsql set lock_timeout = '2s' set plan_cache_mode = force_generic_plan set enable_seqscan = off as $$
  declare
    head bigint;
    revisions int[];
    bases bigint[];
    results bigint[];
    last_event int := 0;
  begin
    perform pg_advisory_xact_lock(perdure_log.lock_class(), 0);
    select coalesce((select max(position) from perdure_log.events), 0), array(
      select coalesce((select max(revision) from perdure_log.events where stream = name collate "C"), -1) from unnest(streams) name
    ) into head, revisions;
    for a in 1 .. cardinality(streams) loop
      last_event := last_event + counts[a];
      if revisions[a] = expected[a] then
        bases[a] := head;
        head := head + counts[a];
        results[a] := head;
      else
        -- A repeat of an append that was stored finds its own last event in place.
        results[a] := (
          select position from perdure_log.events
          where stream = streams[a] and revision = expected[a] + counts[a] and id = ids[last_event]
        );
      end if;
    end loop;
    -- For each event, layout holds its append, its number in that, its offset and its two sizes.
    insert into perdure_log.events
    select bases[a] + n, id, expected[a] + n, streams[a], type,
      substring(bytes from at for 32),
      substring(bytes from at + 32 for header_size),
      case when content_size >= 0 then substring(bytes from at + 32 + header_size for content_size) end
    from (
      select id, type, layout[5 * e - 4] as a, layout[5 * e - 3] as n, layout[5 * e - 2] as at,
        layout[5 * e - 1] as header_size, layout[5 * e] as content_size
      from unnest(ids, types) with ordinality as given (id, type, e)
    ) events
    where bases[a] is not null;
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

  create table perdure_ops.folds (
    task_id text collate "C" primary key,
    subject_ref text references perdure_keys.subjects on delete cascade,
    sealed bytea not null
  );
  create index on perdure_ops.folds (subject_ref);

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
  `
  -- The calls that the spend counters hold, so that none is counted twice.
  create table perdure_ops.charges (call text primary key, usage json not null, at timestamptz not null default now());
  create index on perdure_ops.charges (at);
  `,
  `
  -- The keys in a tenant go with the tenant's own. A restore may bring them in any order.
  alter table perdure_keys.subjects
    add column tenant_ref text references perdure_keys.subjects on delete cascade deferrable initially deferred;
  create index on perdure_keys.subjects (tenant_ref) where tenant_ref is not null;

  -- When the queue last gave a task to each tenant. The data with no tenant takes its turns under ''.
  create sequence perdure_ops.turn_numbers;
  create unlogged table perdure_ops.turns (tenant text primary key, turn bigint not null);
  `,
  `
  create schema perdure_files;
  create table perdure_files.holdings (
    id text collate "C",
    owner_ref text references perdure_keys.subjects on delete cascade,
    content_id text collate "C" not null,
    sealed bytea not null,
    expires_ms float8,
    task_id text,
    agents text[] not null,
    primary key (id, owner_ref)
  );
  create index on perdure_files.holdings (owner_ref);
  create index on perdure_files.holdings (expires_ms) where expires_ms is not null;
  create table perdure_files.chunks (content_id text collate "C", number int, bytes bytea not null, primary key (content_id, number));
  -- Encrypted bytes do not compress.
  alter table perdure_files.chunks alter bytes set storage external;

  -- A file's content goes with its last holder. The lock lets each of two holders that go together see that the other has.
  create function perdure_files.release() returns trigger language plpgsql as $$
  begin
    perform from perdure_files.chunks where content_id = old.content_id and number = 0 for update;
    delete from perdure_files.chunks where content_id = old.content_id
      and not exists (select from perdure_files.holdings where id = old.id and content_id = old.content_id);
    return null;
  end $$;
  create trigger release after delete on perdure_files.holdings for each row execute function perdure_files.release();
  `,
  `
  -- A row holds an append or a part of one, as append-row.ts packs it. Each row so far has one event, and stays as it is.
  alter table perdure_log.events rename to appends;
  alter table perdure_log.appends rename type to types;
  alter table perdure_log.appends rename header to headers;
  alter table perdure_log.appends add column count int not null default 1, set (toast_tuple_target = 8160),
    alter content set storage external;

  drop function perdure_log.append;
    -- Stores a batch of appends, and gives for each row the position of its last event, or null on a conflict.
  -- The lock is held to commit, so position order is commit order. For each row, layout holds its number in its append, the
  -- revision before it, its count of events, its offset, and the sizes of its stream, types, headers and content. Those
  -- follow the id and the hash of its last event. The first row of an append decides for all.
  create function perdure_log.append(layout int[], bytes bytea)
  returns bigint[] language plpgsql set lock_timeout = '2s' set plan_cache_mode = force_generic_plan set enable_seqscan = off as $$
  declare
    head bigint;
    results bigint[];
    name text collate "C";
    last_id uuid;
    expected int;
    events int;
    at int;
    stored boolean;
  begin
    perform pg_advisory_xact_lock(perdure_log.lock_class(), 0);
    head := coalesce((select position from perdure_log.appends order by position desc limit 1), 0);
    for r in 0 .. cardinality(layout) - 1 by 8 loop
      expected := layout[r + 2];
      events := layout[r + 3];
      at := layout[r + 4];
      last_id := encode(substring(bytes from at for 16), 'hex');
      name := convert_from(substring(bytes from at + 48 for layout[r + 5]), 'UTF8');
      insert into perdure_log.appends
      select head + events, last_id, expected + events, name,
        convert_from(substring(bytes from at + 48 + layout[r + 5] for layout[r + 6]), 'UTF8'),
        substring(bytes from at + 16 for 32),
        substring(bytes from at + 48 + layout[r + 5] + layout[r + 6] for layout[r + 7]),
        substring(bytes from at + 48 + layout[r + 5] + layout[r + 6] + layout[r + 7] for layout[r + 8]),
        events
      where case when layout[r + 1] > 0 then stored else
        expected = coalesce((select revision from perdure_log.appends where stream = name order by revision desc limit 1), -1) end;
      stored := found;
      if stored then
        head := head + events;
        results[r / 8 + 1] := head;
      else
        -- A repeat of an append that was stored finds its own last event in place.
        results[r / 8 + 1] := (
          select position from perdure_log.appends where stream = name and revision = expected + events and id = last_id
        );
      end if;
    end loop;
    return results;
  end $$;

-- The processes that are ready to project, with the groups that each can take and the partitions that it asks for.
  create table perdure_ops.projectors (
    process text primary key references perdure_ops.processes on delete cascade,
    groups text[] not null,
    partitions int not null,
    since timestamptz not null default now()
  );
  delete from perdure_ops.leaders where role = 'projector';

  drop schema if exists perdure_read_next cascade;
  alter table if exists perdure_read.positions
    add column partition int not null default 0, add column partitions int not null default 1,
    drop constraint positions_pkey, add primary key (name, partition);
  alter table if exists perdure_read.damaged_streams drop column settled, add column settled_in text[] not null default '{}';
  `,
  `
  -- Which segment of the archive holds what. All of it can be built again from the log.
  create table perdure_ops.archive_state (
    log text not null default '',
    revision int not null default -1,
    archived text collate "C" not null default '',
    disposed text collate "C" not null default '',
    scanned text collate "C" not null default '',
    turn text,
    turn_until timestamptz,
    location jsonb
  );
  insert into perdure_ops.archive_state default values;
  -- A segment is current unless the log has been migrated since. It is finished once what was logged of it is carried out.
  create table perdure_ops.archive_segments (
    number int primary key,
    id text not null unique,
    summary jsonb not null,
    first text collate "C" not null,
    last text collate "C" not null,
    is_current boolean not null,
    finished boolean not null,
    used_ms float8 not null default 0,
    closed boolean not null default false,
    disposed_by int
  );
  create index on perdure_ops.archive_segments (last);
  create table perdure_ops.archive_pieces (
    stream text collate "C", last_revision int, segment int, first_revision int not null,
    primary key (stream, last_revision, segment)
  );
  create index on perdure_ops.archive_pieces (segment);
  create table perdure_ops.archive_needs (need text collate "C", segment int, primary key (need, segment));
  create index on perdure_ops.archive_needs (segment);
  create table perdure_ops.archive_disposals (stream text collate "C" primary key, revision int not null, position text not null);
  create table perdure_ops.archive_candidates (
    position text collate "C" primary key, stream text collate "C" not null unique, at float8 not null
  );
  create table perdure_ops.archive_uploads (
    segment text primary key, process text not null, locked_until_ms float8, revision int,
    abandoned boolean not null default false
  );
  `,
  `
  -- Digests of the config that a worker last loaded, with which a plan compares the next.
  create table perdure_ops.deployed (outline jsonb);
  insert into perdure_ops.deployed default values;

  create table perdure_keys.credentials (
    owner_ref text references perdure_keys.subjects on delete cascade,
    name text collate "C",
    encrypted bytea not null,
    set_ms float8 not null,
    by_end_user boolean not null,
    primary key (owner_ref, name)
  );
  `,
];
