import { randomUUID } from "node:crypto";
import { EventStoreDBClient, jsonEvent } from "@eventstore/db-client";
import { describe, expect, onTestFinished, test } from "vitest";
import { EventStoreDbStore } from "../../../src/infra/stores/eventstoredb/event-store.ts";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { retryWhileUnavailable } from "../../../src/runtime/core/retry.ts";
import { NO_STREAM, START } from "../../../src/runtime/log/event-store.ts";
import { refusal } from "../../support/api-client.ts";
import { times } from "../../support/async.ts";
import { ownDouble } from "../../support/event-server.ts";
import { faultyProxy, freePort, loseAnswer } from "../../support/proxy.ts";
import { eventStoreVariables, scratchStores } from "../../support/scratch.ts";
import { collect, rawEvent } from "../../support/storage.ts";
import { eventStoreContract } from "../stores/contract.ts";

const A = "perdure.task-a";
const ids = (events) => events.map(({ id }) => id);

describe("the contract", () => eventStoreContract(scratchStores));

async function open(url, namespace = undefined) {
  const store = await EventStoreDbStore.open(url, namespace);
  onTestFinished(() => store.close());
  return store;
}

async function behindProxy() {
  const { EVENTSTORE_URL: url, EVENTSTORE_NAMESPACE: namespace } = eventStoreVariables();
  const proxy = await faultyProxy(url);
  return { proxy, store: await open(proxy.url, namespace), direct: await open(url, namespace) };
}

const write = (store, revision, event = rawEvent()) =>
  retryWhileUnavailable(SYSTEM_CLOCK, 30_000, () => store.append(A, revision, [event])).then(() => event);

test("other applications' streams, and other namespaces, are never seen", async () => {
  const { EVENTSTORE_URL: url, EVENTSTORE_NAMESPACE: namespace } = eventStoreVariables();
  const [store, neighbour] = [await open(url, namespace), await open(url, `${namespace}x`)];
  const other = EventStoreDBClient.connectionString(url);
  other.supports = async () => false;
  const noise = async () => {
    await other.appendToStream(
      `orders-${randomUUID()}`,
      times(300, () => jsonEvent({ type: "TaskStarted", data: {} })),
    );
    await neighbour.append(`perdure.task-${randomUUID()}`, NO_STREAM, [rawEvent()]);
  };
  const seen = collect(store, START);
  await noise();
  expect([await store.head(), await store.readAll(START, 10)]).toEqual([START, []]);
  const written = [await write(store, NO_STREAM)];
  await noise();
  written.push(await write(store, 0));
  await noise();

  for (const reader of [store, store, await open(url, namespace)]) {
    expect(await reader.head()).toBe((await reader.read(A, 1, 1))[0].position);
    const [first] = await reader.readAll(START, 1);
    expect(ids([first, ...(await reader.readAll(first.position, 10))])).toEqual(ids(written));
  }
  await expect.poll(() => ids(seen)).toEqual(ids(written));
  expect(neighbour.logId).not.toBe(store.logId);
});

test("an append whose answer is lost is unavailable, and its retry stores nothing more", async () => {
  const { proxy, store, direct } = await behindProxy();
  const event = rawEvent();
  proxy.onRequest = (_bytes, link) => loseAnswer(link);
  await expect(store.append(A, NO_STREAM, [event])).rejects.toMatchObject(refusal("UNAVAILABLE"));
  proxy.onRequest = undefined;
  await write(store, NO_STREAM, event);
  expect(ids(await direct.readAll(START, 10))).toEqual([event.id]);
});

test("on a connection that has gone silent every call fails, the next one works, and a subscription catches up", async () => {
  const { proxy, store, direct } = await behindProxy();
  const seen = collect(store, START);
  const written = [await write(direct, NO_STREAM)];
  await expect.poll(() => seen.length).toBe(1);
  proxy.silence();
  written.push(await write(direct, 0));
  const calls = [store.append(A, 1, [rawEvent()]), store.read(A, 0, 10), store.readAll(START, 10), store.head()];
  expect((await Promise.allSettled(calls)).map(({ reason }) => reason?.code)).toEqual(times(4, () => "UNAVAILABLE"));
  expect(ids(await store.read(A, 0, 10))).toEqual(ids(written));
  await expect.poll(() => ids(seen)).toEqual(ids(written));
});

test("a subscription whose connection is cut again and again gives each event once", async () => {
  const { proxy, store, direct } = await behindProxy();
  const seen = collect(store, START);
  const written = [];
  for (let round = 0; round < 5; round++) {
    for (let n = 0; n < 10; n++) written.push(await write(direct, written.length - 1));
    await expect.poll(() => seen.length).toBeGreaterThan(round * 10);
    proxy.cut();
  }
  await expect.poll(() => ids(seen)).toEqual(ids(written));
});

describe("faults that only the double can be made to show", () => {
  test("the watchdog replaces a subscription that the server has dropped without a word", async () => {
    const double = await ownDouble();
    const store = await open(double.url);
    const seen = collect(store, START);
    await expect.poll(() => double.subscriptions.size).toBe(1);
    double.subscriptions.clear();
    const event = await write(store, NO_STREAM);
    await expect.poll(() => ids(seen)).toEqual([event.id]);
  });

  test("a failed discovery is not the last one", async () => {
    const double = await ownDouble();
    const store = await open(`${double.url.replace("esdb", "kurrentdb+discover")}&maxDiscoverAttempts=2`);
    double.stop();
    await expect.poll(() => store.head().catch(({ message }) => message)).toContain("Failed to discover");
    await double.start();
    const event = await write(store, NO_STREAM);
    expect(ids(await store.read(A, 0, 10))).toEqual([event.id]);
  });

  test("a node that is no longer the leader is left for the one that it names", async () => {
    const [former, leader] = [await ownDouble(), await ownDouble()];
    const store = await open(former.url);
    Object.assign(leader, { records: [...former.records], streams: new Map(former.streams) });
    former.leaderPort = leader.port;
    await write(store, NO_STREAM);
    expect([former.streams.has(A), leader.streams.has(A)]).toEqual([false, true]);
  });
});

test("an address that cannot be used is named with its remedy, and its password never is", async () => {
  const nowhere = `127.0.0.1:${await freePort()}`;
  const cases = {
    "http://127.0.0.1:1": "must look like esdb://",
    [`esdb://admin:hunter2@${nowhere}?tls=maybe`]: "cannot be used",
    [`esdb://admin:hunter2@${nowhere}?tlsCAFile=missing.crt`]: "certificate file",
    [`esdb://admin:hunter2@${nowhere}?tls=false`]: `Cannot use EventStoreDB at ${nowhere}`,
  };
  for (const [url, text] of Object.entries(cases)) {
    const message = await open(url).catch((error) => error.message);
    expect([message.includes(text), message.includes("hunter2")], message).toEqual([true, false]);
  }
});

const secureUrl =
  /^esdb:\/\/[^@]+@/.test(process.env.TEST_EVENTSTORE_URL ?? "") &&
  !process.env.TEST_EVENTSTORE_URL.includes("tls=false");

test.runIf(secureUrl)("a secure server's refusal of the password, or of plain text, is explained", async () => {
  const url = process.env.TEST_EVENTSTORE_URL;
  await expect(open(url.replace(/:[^:@]+@/, ":wrong@"))).rejects.toThrow("Check the user and password");
  await expect(open(`${url.split("?")[0]}?tls=false`)).rejects.toThrow("Check the address");
});
