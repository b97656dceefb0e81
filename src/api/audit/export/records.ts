import { personOf } from "../../../domain/core/actor.ts";
import { chunksOf } from "../../../domain/core/lists.ts";
import { isoTime } from "../../../domain/core/time.ts";
import { type EventRef, missingEvent } from "../../../domain/log/envelope.ts";
import { taskStream } from "../../../domain/log/streams.ts";
import { publicCallId } from "../../../domain/task/call-ids.ts";
import type { Listing } from "../../../projections/engine/listing.ts";
import { type EventCriteria, listEvents } from "../../../projections/events/queries.ts";
import { type CallCriteria, listToolCalls } from "../../../projections/tool-calls/queries.ts";
import { type ShownDeps, shownContent } from "../../../runtime/audit/shown.ts";
import { tenantOfEvent } from "../../../runtime/log/codec.ts";
import type { Position, StoredEvent } from "../../../runtime/log/event-store.ts";
import type { Log } from "../../../runtime/log/log.ts";
import type { TaskCall } from "../../../runtime/task/timeline.ts";
import type { Services } from "../../core/services.ts";

const PAGE_RECORDS = 200;
const RECORDS_AT_ONCE = 3;

export interface Records {
  /** Left out where it is not known beforehand. */
  count?: number;
  columns: string[];
  pages: AsyncIterable<object[]>;
}

const EVENT_COLUMNS = [
  "at",
  "stream",
  "revision",
  "type",
  "actor",
  "onBehalfOf",
  "data",
  "content",
  "erased",
  "id",
  "causationId",
  "hash",
  "prevHash",
  "tenant",
];

export async function eventRecord(deps: ShownDeps, stored: StoredEvent) {
  const { at, stream, revision, type, actor, data, content, erased, id, causationId, hash, prevHash } =
    await deps.log.openAny(stored);
  const shown = await shownContent(deps, stored, content);
  return {
    at: isoTime(at),
    stream,
    revision,
    type,
    actor: actor.id,
    onBehalfOf: actor.onBehalfOf ?? null,
    data,
    content: shown,
    erased,
    id,
    causationId,
    hash,
    prevHash,
    tenant: await deps.log.tenantName(tenantOfEvent(stored)),
  };
}

/** Stops at the log's head as of the start, so that an export of a busy log ends. */
export async function* pagesOf<T>({ page }: Listing<T>, upTo: Position): AsyncGenerator<T[]> {
  for (let after = "", more = true; more; ) {
    const found = (await page(after, PAGE_RECORDS)).filter(({ sortKey }) => sortKey.slice(0, upTo.length) <= upTo);
    yield found.map(({ item }) => item);
    [after, more] = [found.at(-1)?.sortKey ?? after, found.length === PAGE_RECORDS];
  }
}

/** Opens a few records at a time, since each may be large. A damaged one is reported and left out. */
async function* openRecords<T>(
  log: Log,
  pages: AsyncIterable<T[]>,
  open: (item: T) => Promise<object>,
): AsyncGenerator<object[]> {
  for await (const page of pages) {
    for (const some of chunksOf(page, RECORDS_AT_ONCE)) {
      const records = await Promise.all(some.map((item) => log.unlessDamaged(() => open(item))));
      yield records.filter((record) => record !== undefined);
    }
  }
}

/** Lists the events from the read model, and not from the log, so that an event which the log has lost is noticed. */
export async function eventRecords(services: Services, criteria: EventCriteria): Promise<Records> {
  const { log, readModels } = services;
  const upTo = await log.head();
  const refs = await listEvents(readModels, criteria, false);
  const isAll = !log.scope && Object.values(criteria).every((value) => value === undefined || value === false);
  const withEvents: Listing<EventRef & { stored: StoredEvent | undefined }> = {
    ...refs,
    async page(after, limit) {
      // With no filter, one read of the log serves nearly the whole page.
      const [found, read] = await Promise.all([refs.page(after, limit), isAll ? log.readAll(after, limit) : []]);
      const byPosition = new Map(read.map((stored) => [stored.position, stored]));
      return found.map(({ sortKey, item }) => ({ sortKey, item: { ...item, stored: byPosition.get(sortKey) } }));
    },
  };
  const pages = openRecords(log, pagesOf(withEvents, upTo), async ({ stored, ...ref }) =>
    eventRecord(services, stored ?? (await log.storedAt(ref))),
  );
  return { count: await refs.count(), columns: EVENT_COLUMNS, pages };
}

const CALL_COLUMNS = [
  "id",
  "requestedAt",
  "tool",
  "effect",
  "status",
  "approvedBy",
  "deniedBy",
  "auditFields",
  "arguments",
  "result",
  "error",
  "finishedAt",
  "kind",
  "supplied",
  "undoes",
  "undoneBy",
  "editedBy",
  "requestedArguments",
  "tenant",
];

export async function callRecord({ reader }: Services, call: TaskCall) {
  const [args, ending] = await Promise.all([reader.argumentsOf(call.taskId, call), reader.endingOf(call.taskId, call)]);
  const edits = await reader.editsOf(call);
  const idOf = (id: string | null | undefined) => (id ? publicCallId(call.taskId, { id }) : null);
  const who = (approved: boolean) =>
    call.approvals.filter((each) => each.approved === approved).map(({ actor }) => personOf(actor));
  return {
    id: publicCallId(call.taskId, call),
    requestedAt: isoTime(call.requestedAt),
    tool: call.tool,
    effect: call.effect,
    status: call.status,
    approvedBy: who(true),
    deniedBy: who(false),
    auditFields: call.auditFields,
    arguments: args ?? null,
    result: ending?.ok ? ending.value : null,
    error: ending?.ok === false ? ending.prefix + ending.value : null,
    finishedAt: call.finishedAt && isoTime(call.finishedAt),
    kind: call.kind,
    supplied: call.supplied,
    undoes: idOf(call.undoes),
    undoneBy: idOf(call.undoneBy),
    editedBy: edits.map(({ by }) => personOf(by)),
    requestedArguments: edits.length > 0 ? ((await reader.requestedArgumentsOf(call)) ?? null) : null,
  };
}

export async function callRecords(services: Services, criteria: CallCriteria): Promise<Records> {
  const { log } = services;
  const wholeRecord = async (call: TaskCall) => {
    const record = await callRecord(services, call);
    // A lost event would look like an erased one, so this checks that it exists.
    const last = call.outcomeRevision ?? call.requestRevision;
    const looksEmpty = record.arguments === null || (record.result === null && record.error === null);
    if (looksEmpty && !(await log.ofTask(call.taskId, last))) throw missingEvent(taskStream(call.taskId), last);
    return { ...record, tenant: await log.tenantName(call.tenantRef ?? null) };
  };
  const upTo = await log.head();
  const calls = await listToolCalls(services.readModels, criteria, false);
  return {
    count: await calls.count(),
    columns: CALL_COLUMNS,
    pages: openRecords(log, pagesOf(calls, upTo), (call) =>
      log.reading(taskStream(call.taskId), () => wholeRecord(call)),
    ),
  };
}
