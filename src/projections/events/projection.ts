import { billedUsageOf } from "../../domain/agent/billing.ts";
import { ownerEvents } from "../../domain/audit/subject.ts";
import { isoTime } from "../../domain/core/time.ts";
import { decodeHeader, type Header } from "../../domain/log/envelope.ts";
import { ownerRefOf } from "../../domain/log/owner.ts";
import { namesIn } from "../../domain/log/streams.ts";
import { spentOn } from "../../domain/spend/caps.ts";
import { spendEvents } from "../../domain/spend/events.ts";
import { findCall } from "../../domain/task/call-ids.ts";
import { isCallEvent } from "../../domain/task/calls.ts";
import { dataOf } from "../../runtime/log/codec.ts";
import type { Position, StoredEvent } from "../../runtime/log/event-store.ts";
import { keyOwnerOf } from "../../runtime/log/keyring.ts";
import type { TaskChange } from "../../runtime/task/changes.ts";
import { AUDIT_FIELD_KEYS } from "../audit-fields/fields.ts";
import { keysOf, type Packed } from "../engine/packs.ts";
import { eventsAmong, type Row, tenantIndex } from "../engine/projection.ts";

/** One row for each event in the log, with what it is searched and grouped by. */
export const eventsProjection: Packed = {
  name: "events",
  group: "audit",
  version: 6,
  columns: {
    place: 'text collate "C"',
    at: "timestamptz not null",
    usd: "float8",
    tokens: "int8",
    input_tokens: "int8",
    cached_tokens: "int8",
    revision: "int not null",
    stream: "text not null",
    type: "text not null",
    actor: "text not null",
    person: "text",
    agent: "text",
    agent_version: "text",
    /** The owner, which for most streams with no subject is a task's own key. */
    subject_ref: "text",
    /** The id of a call within its task. */
    call: "text",
    model: "text",
    tool: "text",
    effect: "text",
    audit_fields: "jsonb",
  },
  fixed: [],
  appendOnly: true,
  streamOf: "stream",
  packing: {
    shared: ["agent", "agent_version", "subject_ref"],
    keys: {
      ...keysOf("type", "agent", "agent_version", "model", "tool", "effect", "subject_ref"),
      actor: "unnest(array[actor, person])",
      ...AUDIT_FIELD_KEYS,
    },
    time: "at",
  },
  indexes: [
    "(type, at)",
    tenantIndex("place"),
    "using brin (at)",
    "(actor) where actor not like 'worker:%'",
    "(person) where person is not null",
    "(subject_ref) where subject_ref is not null",
    "using gin (audit_fields jsonb_path_ops) where audit_fields is not null",
  ],
  apply: (changes, others) => ({ upsert: [...changes.map(taskRow), ...others.map(otherRow)] }),
};

function commonColumns(
  { stream, revision, type, actor }: Pick<Header, "stream" | "revision" | "type" | "actor">,
  position: Position,
  at: string,
) {
  return { place: position, at, stream, revision, type, actor: actor.id, person: actor.onBehalfOf };
}

function taskRow({ stored, event, task }: TaskChange): Row {
  const call = isCallEvent(event) ? findCall(task, event.data.call) : undefined;
  const billed = task.imported ? undefined : billedUsageOf(event);
  const spent = billed && spentOn(billed.usage);
  return Object.assign(commonColumns(event, event.position, isoTime(event.at)), {
    revision: stored.revision,
    agent: task.agent,
    agent_version: task.agentVersion,
    subject_ref: ownerRefOf(task) ?? undefined,
    call: isCallEvent(event) ? event.data.call : undefined,
    model: "model" in event.data ? event.data.model : call && task.model.step?.model,
    tool: call?.tool,
    effect: call?.effect,
    audit_fields: call?.auditFields ?? undefined,
    tokens: spent && Math.round(spent.tokens),
    input_tokens: billed && Math.round(billed.usage.inputTokens),
    cached_tokens: billed && Math.round(billed.usage.cachedTokens),
    usd: spent?.usd,
  });
}

function otherRow(stored: StoredEvent): Row {
  const header = decodeHeader(stored);
  const { agent, agentVersion, subjectRef } = dataOf(header);
  const [bill] = eventsAmong(spendEvents, [stored]);
  const own = Object.hasOwn(ownerEvents, header.type) ? namesIn(header.stream)[0] : undefined;
  return {
    ...commonColumns(header, stored.position, header.at),
    agent,
    agent_version: agentVersion,
    ...(bill && { model: bill.data.model, ...spentOn(bill.data.usage) }),
    subject_ref: own ?? subjectRef ?? keyOwnerOf(header.keyId) ?? header.tenant,
  };
}
