import { expect, onTestFinished, test } from "vitest";
import { EventStoreDbStore } from "../../../src/infra/stores/eventstoredb/event-store.ts";
import { SYSTEM_CLOCK } from "../../../src/runtime/core/clock.ts";
import { retryWhileUnavailable } from "../../../src/runtime/core/retry.ts";
import { NO_STREAM, START } from "../../../src/runtime/log/event-store.ts";
import { gate, times } from "../../support/async.ts";
import { doubleCluster } from "../../support/event-server.ts";
import { collect, rawEvent } from "../../support/storage.ts";

const A = "perdure.task-a";

async function open(url) {
  const store = await EventStoreDbStore.open(url, undefined);
  onTestFinished(() => store.close());
  return store;
}

const write = (store, stream, revision) => {
  const event = rawEvent();
  return retryWhileUnavailable(SYSTEM_CLOCK, 30_000, () => store.append(stream, revision, [event])).then(
    () => event.id,
  );
};

test.each(["esdb", "esdb+discover", "kurrentdb+discover"])(
  "with %s and three hosts, the new leader is found when the first host dies",
  async (scheme) => {
    const { nodes, elect, hosts } = await doubleCluster(3);
    const store = await open(`${scheme}://${hosts}?tls=false`);
    const seen = collect(store, START);
    const written = [await write(store, A, NO_STREAM)];
    nodes[0].stop();
    elect(nodes[2], nodes[1]);
    written.push(await write(store, A, 0));
    await expect.poll(() => seen.map(({ id }) => id)).toEqual(written);
  },
);

test("appends that wait for a frozen leader fail as unavailable, and leave no rejection unhandled", async () => {
  const unhandled = [];
  const note = (error) => unhandled.push(error);
  process.on("unhandledRejection", note);
  onTestFinished(() => void process.off("unhandledRejection", note));
  const { nodes, elect, hosts } = await doubleCluster(2);
  const store = await open(`esdb://${hosts}?tls=false&gossipTimeout=60`);
  const { connection } = store;
  // What the deadline of a call does when the leader is silent. It is done here directly, to spare the wait.
  const timeOut = () => connection.drop(connection.link(), new Error("no answer"));

  const election = gate();
  for (const node of nodes) node.gossipHeld = election.opened;
  timeOut();
  const { client } = connection.link();
  const appends = Promise.allSettled(times(20, (n) => store.append(`${A}${n}`, NO_STREAM, [rawEvent()])));
  timeOut();
  expect((await appends).map(({ reason }) => reason?.code)).toEqual(times(20, () => "UNAVAILABLE"));
  elect(nodes[1]);
  election.open();
  await client.getChannel();

  await write(store, A, NO_STREAM);
  expect(unhandled).toEqual([]);
});
