import { DAY_MS } from "../../domain/core/zone.ts";
import { nameFor, type Owner } from "../../domain/log/owner.ts";
import { normalizedText } from "../../domain/memory/content.ts";
import { memoryEvents, memoryStream } from "../../domain/memory/events.ts";
import { memoryId } from "../../domain/memory/slot.ts";
import { tellsTime } from "../../domain/search/dates.ts";
import { termsOf } from "../../domain/search/terms.ts";
import { isDryRun } from "../../domain/task/fork.ts";
import type { Logged } from "../../runtime/log/encoding.ts";
import { mergedRows, type Projection, type Row, tenantIndex } from "../engine/projection.ts";
import { entityMarker, lexerOf, scopeKey, vectorOf } from "./lexemes.ts";

/** One row for each version of a memory. All that it has of the content is keyed digests. */
export const memoriesProjection: Projection = {
  name: "memories",
  group: "general",
  version: 3,
  columns: {
    id: 'text collate "C"',
    place: 'text collate "C"',
    scope: 'text collate "C"',
    owner: "text",
    subject_ref: "text",
    kind: "text",
    status: "text",
    key_id: "text",
    keyed: "boolean",
    studied: "boolean",
    importance: "float8",
    stored_at: "float8",
    ended_at: "float8",
    expires_at: "float8",
    occurred_at: "float8",
    source: "text",
    thread: 'text collate "C"',
    turn: 'text collate "C"',
    /** The lexemes of the name. */
    speaker: "text[]",
    length: "int",
    tells_time: "boolean",
    asks: "boolean",
    gist: "text",
    entities: "text[]",
    terms: "tsvector",
  },
  fixed: [],
  partial: true,
  streamOf: `'${memoryStream("")}' || split_part(id, '.', 1)`,
  // No memory's stream is ever disposed of, so a disposal need not scan the table.
  ofStreams: (streams) => `${streams} is null`,
  ofUser: () => "kind <> 'PROCEDURE'",
  indexes: [
    "using gin (terms) with (gin_pending_list_limit = 256)",
    "(scope, place)",
    tenantIndex("owner"),
    "(scope, occurred_at)",
    "(thread, turn) where thread <> ''",
    "(scope, importance, stored_at) where kind <> 'EPISODE'",
    "(place)",
    "(subject_ref) where subject_ref is not null",
    "(scope, ended_at) where status = 'SUPERSEDED'",
    "(source) where status = 'FORGOTTEN'",
    "(key_id) where status = 'FORGOTTEN'",
  ],
  purge: (table, refs) => `update ${table} set (${Object.keys(WORDLESS)}) = (
    select ${Object.keys(WORDLESS)} from jsonb_populate_record(null::${table}, '${JSON.stringify(WORDLESS)}')
  ) where subject_ref = any(${refs}) or tenant = any(${refs})`,
  async apply(_changes, others, log) {
    const events = await Promise.all(
      others.filter(({ type }) => Object.hasOwn(memoryEvents, type)).map((stored) => log.open(memoryEvents, stored)),
    );
    return { upsert: mergedRows(events.flatMap((event) => rowsOf(event, log.keyring.deployment))) };
  },
};

const WORDLESS = {
  thread: "",
  turn: "",
  speaker: [],
  length: 0,
  tells_time: false,
  asks: false,
  gist: "",
  entities: [],
  terms: "",
};

function rowsOf(event: Logged<typeof memoryEvents>, deployment: Owner): Row[] {
  const { stream, at } = event;
  if (event.type === "MemoryStored") {
    const { supersedes } = event.data;
    return [
      storedRow(event, deployment),
      ...(supersedes === null ? [] : [{ id: memoryId(stream, supersedes), status: "SUPERSEDED", ended_at: at }]),
    ];
  }
  const id = memoryId(stream, event.data.version);
  if (event.type === "MemoryRaised") return [{ id, importance: event.data.importance }];
  if (event.type === "MemoryStudied") return [{ id, studied: true }];
  return [
    event.type === "MemoryArchived"
      ? { id, status: "ARCHIVED", ended_at: at }
      : { id, status: "FORGOTTEN", ...WORDLESS },
  ];
}

function storedRow(
  {
    stream,
    revision,
    position,
    at,
    data,
    content,
    tenant,
  }: Extract<Logged<typeof memoryEvents>, { type: "MemoryStored" }>,
  deployment: Owner,
): Row {
  const id = memoryId(stream, revision);
  const scope = scopeKey(data, tenant ?? null);
  const row = {
    id,
    place: position,
    scope,
    owner: data.owner,
    subject_ref: data.subjectRef,
    kind: data.kind,
    status: data.outdated ? "SUPERSEDED" : "CURRENT",
    key_id: data.keyId,
    keyed: data.keyed,
    // What a model wrote from other memories is not given to it again.
    studied: data.source?.stream.startsWith(memoryStream("")) ?? false,
    importance: data.importance,
    stored_at: at,
    ended_at: data.outdated ? at : null,
    expires_at: data.expiresAt,
    occurred_at: data.occurredAt,
    source: data.source?.stream,
  };
  if (!content) return { ...row, ...WORDLESS };
  const { text, key, speaker, thread, entities } = content;
  const terms = termsOf(text);
  const [said, lexer] = [new Set(terms), lexerOf(deployment, scope)];
  const named = [speaker, key].flatMap((name) => (name ? termsOf(name) : []));
  const unsaid = entities.flatMap(termsOf).filter((term) => !said.has(term));
  return {
    ...row,
    thread: thread === null ? "" : nameFor(deployment, "memory thread", scope, thread).slice(0, 16),
    turn: [data.occurredAt + 1e14, at, data.index].map((part) => part.toString(36).padStart(10, "0")).join(""),
    speaker: speaker ? termsOf(speaker).map(lexer) : [],
    length: Math.max(1, terms.length),
    tells_time: tellsTime(text),
    asks: /[?？]/.test(text),
    // The same words on another day, or from another person, are another episode.
    gist: nameFor(
      deployment,
      "memory gist",
      data.subjectRef ?? tenant ?? null,
      normalizedText(text),
      speaker,
      data.kind === "EPISODE" && [thread, Math.floor(data.occurredAt / DAY_MS)],
    ).slice(0, 24),
    entities: entities.map((entity) => lexer(entityMarker(entity))),
    terms: vectorOf(id, lexer, [...named, ...unsaid], terms),
  };
}

/** How often each memory has come into a prompt or a recall call's result. */
export const memoryUsesProjection: Projection = {
  name: "memory_uses",
  group: "general",
  version: 3,
  columns: { id: 'text collate "C"', count: "int not null", last_at: "float8 not null" },
  fixed: [],
  summed: ["count"],
  greatest: ["last_at"],
  indexes: [],
  apply(changes) {
    const uses = new Map<string, { id: string; count: number; last_at: number }>();
    for (const { event, task } of changes) {
      if (
        event.type !== "MemoriesRecalled" ||
        isDryRun(task) ||
        (event.data.by === "prompt" && task.memory?.shownRevision !== event.revision)
      )
        continue;
      for (const id of event.data.shown) {
        const { count = 0, last_at = 0 } = uses.get(id) ?? {};
        uses.set(id, { id, count: count + 1, last_at: Math.max(last_at, event.at) });
      }
    }
    return { upsert: [...uses.values()] };
  },
};
