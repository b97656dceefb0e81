import { createHash, randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { z } from "zod";
import { ownerEvents } from "../../../src/domain/audit/subject.ts";
import { eventType } from "../../../src/domain/log/event-type.ts";
import { logEvents } from "../../../src/domain/log/events.ts";
import { ownerStream } from "../../../src/domain/log/streams.ts";
import { START } from "../../../src/runtime/log/event-store.ts";
import { times } from "../../support/async.ts";
import { sql } from "../../support/sql.ts";
import { openLog, storedEvents } from "../../support/storage.ts";

const STREAM = "perdure.task-a";
const catalog = { ...logEvents, ...ownerEvents, Said: eventType(z.object({}), z.string()) };
const sha256 = (bytes) => createHash("sha256").update(bytes).digest("hex");
const eventOf = (type, content) => ({ type, data: {}, content, at: 0, actor: { id: "ops" } });

function say(log, texts, { ownerRef = null, stream = STREAM, head = null, plain = false } = {}) {
  return log.append(
    catalog,
    { stream, head, ownerRef, plain, correlationId: "a" },
    texts.map((text) => eventOf("Said", text)),
    5000,
  );
}

async function opened(log, stream = STREAM) {
  return Promise.all((await storedEvents(log, stream)).map((stored) => log.open(catalog, stored)));
}

const everyByte = async (store) =>
  (await store.readAll(START, 1000)).map(({ stream, header, content }) => `${stream}${header}${content}`).join("");

test("the stored bytes are as the format documents them", async () => {
  const { log, store } = await openLog();
  await say(log, ["same", "same"], { plain: true });
  const [first, second] = await store.read(STREAM, 0, 2);
  expect(Object.entries(JSON.parse(second.header))).toEqual([
    ["format", 1],
    ["id", second.id],
    ["stream", STREAM],
    ["revision", 1],
    ["type", "Said"],
    ["version", 1],
    ["at", "1970-01-01T00:00:00.000Z"],
    ["actor", { id: "ops" }],
    ["causationId", null],
    ["correlationId", "a"],
    ["data", {}],
    ["contentDigest", sha256(second.content)],
    ["keyId", null],
    ["prevHash", sha256(first.header)],
  ]);
  expect(String(second.content)).toMatch(/^[\w-]{22}j"same"$/);
  expect(second.content).not.toEqual(first.content);
});

test.each([false, true])(
  "NUL, lone surrogates and large content come back whole, and are not stored in plain (with a subject: %s)",
  async (hasSubject) => {
    const { log, keyring, store } = await openLog();
    const texts = [
      "nul \0 half \ud83d secret",
      "中secret".repeat(300_000),
      ...times(8, (n) => `secret${n}`.repeat(30_000)),
    ];
    await say(log, texts, { ownerRef: hasSubject ? (await keyring.ensure("secret customer")).ref : null });
    expect((await opened(log)).map(({ content }) => content)).toEqual(texts);
    expect(await everyByte(store)).not.toContain("secret");
  },
);

test("equal large content is stored once", async () => {
  const { log, store } = await openLog();
  const text = randomBytes(300_000).toString("hex");
  await Promise.all([say(log, [text]), say(log, [text], { stream: "perdure.task-b" })]);
  expect((await store.readAll(START, 100)).filter(({ type }) => type === "BlobChunkStored")).toHaveLength(3);
  expect((await opened(log, "perdure.task-b"))[0].content).toBe(text);
});

test("a changed header or content is noticed", async () => {
  const { log, store } = await openLog();
  await say(log, ["pay 10"], { plain: true });
  const [stored] = await store.read(STREAM, 0, 1);
  const changed = (field, from, to) => ({ ...stored, [field]: Buffer.from(String(stored[field]).replace(from, to)) });
  await expect(log.open(catalog, changed("header", "ops", "bot"))).rejects.toThrow("does not match its hash");
  await expect(log.open(catalog, changed("content", "pay 10", "pay 99"))).rejects.toThrow("does not match its digest");
  await expect(log.open(catalog, { ...stored, revision: 1 })).rejects.toThrow("belongs at");
});

test("a missing key is a loud error, unless an erasure is logged; then only data is read or kept", async () => {
  const { log: before, keyring, stores } = await openLog();
  const { ref: ownerRef } = await keyring.ensure("customer");
  const [head] = await say(before, ["private"], { ownerRef });
  await sql(stores.DATABASE_URL, "delete from perdure_keys.subjects");
  const { log, store } = await openLog(stores);
  await expect(opened(log)).rejects.toThrow("no erasure is logged");

  const subject = { stream: ownerStream(ownerRef), head: null, ownerRef: null, correlationId: null };
  await log.append(catalog, subject, [{ ...eventOf("ErasureRequested", null), data: { cause: "request" } }], 5000);
  await say(log, ["late and private"], { ownerRef, head });
  expect(await opened(log)).toMatchObject(times(2, () => ({ erased: true, content: null, data: {} })));
  expect(await everyByte(store)).not.toContain("private");
});

test("processes that meet a subject together agree on its key", async () => {
  const { keyring, stores } = await openLog();
  const other = (await openLog(stores)).keyring;
  const subjects = await Promise.all(times(10, (n) => (n % 2 ? keyring : other).ensure("customer \0 中")));
  expect(new Set(subjects.map(({ ref, name, key }) => `${ref}${name}${key.secret.toString("hex")}`)).size).toBe(1);
});

test("a wrong master key stops the start", async () => {
  const { stores } = await openLog();
  await expect(openLog({ ...stores, PERDURE_MASTER_KEY: randomBytes(32).toString("base64") })).rejects.toThrow(
    "is not the one",
  );
  await expect(openLog({ ...stores, PERDURE_MASTER_KEY: "short" })).rejects.toThrow("32 bytes");
});
