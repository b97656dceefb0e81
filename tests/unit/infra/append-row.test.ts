import fc from "fast-check";
import { expect, test } from "vitest";
import { eventsIn, PARTS_MAX_BYTES, packHeaders } from "../../../src/infra/stores/postgres/append-row.ts";
import { wrap } from "../../../src/runtime/log/codec.ts";
import { MemoryKeyring } from "../../support/in-memory.ts";

const { deployment } = new MemoryKeyring();
const STREAM = "perdure.task-a";

/** Texts that look like the parts of a header, where a pattern could take them for one. */
const text = fc.oneof(
  fc.string({ unit: "binary" }),
  fc.constantFrom(',"causationId":null,"correlationId":null,"data":', "\n"),
);
const lookalike = { contentDigest: null, keyId: null, prevHash: null, causationId: null, correlationId: null, data: 1 };
const planned = fc.record({
  data: fc.oneof(fc.jsonValue(), fc.constant(lookalike)),
  at: fc.integer({ min: 0, max: 2 }),
  actor: fc.record({ id: text }),
  cause: fc.oneof(fc.constantFrom(null, "previous"), fc.uuid(), text),
  correlationId: fc.option(fc.oneof(fc.constant("a"), text)),
  tenantRef: fc.option(fc.constant("t1")),
  payload: fc.option(fc.uint8Array()),
  change: fc.oneof(
    { weight: 4, arbitrary: fc.constant({}) },
    fc.constant({ mac: undefined }),
    fc.constant({ content: Buffer.alloc(0) }),
    fc.uint8Array().map((bytes) => ({ header: Buffer.from(bytes) })),
  ),
});

function append(plans, first) {
  let head = first === 0 ? null : { id: crypto.randomUUID(), revision: first - 1, hash: "ab".repeat(32) };
  return plans.map(({ cause, payload, change, ...fields }) => {
    const causationId = cause === "previous" ? (head?.id ?? null) : cause;
    const content = payload && { kind: "bytes", payload: Buffer.from(payload) };
    const wrapped = wrap(
      deployment,
      STREAM,
      head,
      { ...fields, type: "Happened", version: 1, causationId },
      content,
      null,
    );
    head = wrapped.head;
    const { source, ...bytes } = wrapped.bytes;
    return { ...bytes, ...change };
  });
}

function rowOf(events, first) {
  const room = Buffer.alloc(events.reduce((sum, { header }) => sum + header.length + PARTS_MAX_BYTES, 0));
  return {
    ...events.at(-1),
    position: "100",
    stream: STREAM,
    revision: first + events.length - 1,
    types: events.map(({ type }) => type).join(),
    headers: room.subarray(0, packHeaders(STREAM, first, events, room, 0)),
    content: Buffer.concat(events.flatMap(({ content }) => content ?? [])),
  };
}

test("a row gives back its events byte for byte, whatever they hold", () => {
  const property = fc.property(fc.array(planned, { minLength: 1, maxLength: 4 }), fc.nat(1), (plans, first) => {
    const events = append(plans, first);
    const read = eventsIn(rowOf(events, first));
    expect(read.map(({ position, stream, revision, ...bytes }) => bytes)).toEqual(events);
    expect(read.map(({ revision }) => revision)).toEqual(events.map((_, index) => first + index));
  });
  fc.assert(property, { numRuns: 300 });
});

test("usual headers take under half their size, and a row that is cut or changed gives other events without throwing", () => {
  const plan = { data: {}, at: 0, actor: { id: "worker:1" }, cause: "previous", correlationId: "a", tenantRef: null };
  const events = append(
    [plan, { ...plan, payload: [1] }, plan].map((each) => ({ payload: null, ...each })),
    1,
  );
  const row = rowOf(events, 1);
  expect(row.headers.length).toBeLessThan(events.reduce((sum, { header }) => sum + header.length, 0) / 2);
  const whole = JSON.stringify(eventsIn(row));
  for (const [at, byte] of row.headers.entries()) {
    const changed = Buffer.from(row.headers).fill(byte ^ 1, at, at + 1);
    expect(eventsIn({ ...row, headers: changed })).toHaveLength(3);
    expect(eventsIn({ ...row, headers: row.headers.subarray(0, at) })).toHaveLength(3);
  }
  expect(JSON.stringify(eventsIn({ ...row, content: Buffer.concat([row.content, Buffer.from("!")]) }))).not.toBe(whole);
});
