import fc from "fast-check";
import { expect, test } from "vitest";
import { checkLink, decodeHeader } from "../../../src/domain/log/envelope.ts";
import { sleep } from "../../support/async.ts";
import { effectsOf } from "../../support/shop.ts";
import { openLog, readModelRows, settledRows } from "../../support/storage.ts";
import { startFleet } from "./fleet.ts";

/** The short form. `npm run chaos` passes the long one. */
const { stores, tasks, faults, seed } = JSON.parse(
  process.env.TEST_CHAOS ?? '{"stores": ["postgres", "eventstore"], "tasks": 35, "faults": 7, "seed": 1}',
);

const numbers = (count, salt) => fc.sample(fc.noBias(fc.nat(1_000_000)), { seed: seed * 10 + salt, numRuns: count });

/** Asks whichever process is up, until one answers. A refusal is an answer. */
async function ask(fleet, request) {
  for (let turn = 0; fleet.members.some(({ retired }) => !retired); turn++) {
    const up = fleet.members.filter(({ api, frozen }) => api && !frozen);
    try {
      if (up.length > 0) return await request(up[Math.floor(Math.random() * up.length)].api);
    } catch (error) {
      if (error.code && error.code !== "UNAVAILABLE") throw error;
    }
    await sleep(Math.min(100 * turn, 1000));
  }
  throw new Error("The fleet has been stopped.");
}

function startTask(fleet, number, draw) {
  const slow = { lookup: draw % 700, reserve: draw % 900, pay: draw % 1100, refund: draw % 1300 };
  const input = {
    agent: ["refunds", "agent", "order", "agent"][draw % 4],
    subject: draw % 3 ? null : `customer-${draw % 50}`,
    context: { slow },
  };
  return ask(fleet, (api) => api.start({ ...input, idempotencyKey: `task ${number}` }));
}

/** Notes every event that a client is shown of the task, as one that must never be lost. */
async function witness(fleet, tally, taskId) {
  tally.shown.push(...(await ask(fleet, (api) => api.events(taskId))).map(({ hash }) => hash));
  return taskId;
}

/**
 * What people would do meanwhile: approve, resume, and settle doubts by looking at what took effect.
 */
async function attend(fleet, tally, calm) {
  const query = `{
    toolCalls(first: 1000, allowStale: true, filter: { status: [AWAITING_APPROVAL, IN_DOUBT] }) { nodes { id tool status version } }
    tasks(first: 1000, allowStale: true, filter: { status: [PAUSED] }) { nodes { id } }
  }`;
  const { toolCalls, tasks: paused } = await ask(fleet, (api) => api.query(query));
  const act = async (kind, taskId, request) => {
    const done = await ask(fleet, request).catch((error) =>
      error.code === "CONFLICT" ? undefined : Promise.reject(error),
    );
    if (!done) return;
    tally[kind]++;
    await witness(fleet, tally, taskId);
  };
  const decide = ({ id, tool, status, version }) => {
    const [taskId] = id.split(".");
    if (status === "AWAITING_APPROVAL") return act("approved", taskId, (api) => api.approve(id, { version }));
    const happened = effectsOf(fleet.folder, taskId).includes(tool);
    // A frozen process could still be about to do it, so nothing is retried while the faults go on.
    return (
      (happened || calm) &&
      act("resolved", taskId, (api) => api.resolve(id, happened ? "SUCCEEDED" : "RETRY", { version }))
    );
  };
  await Promise.all([
    ...toolCalls.nodes.map(decide),
    ...paused.nodes.map(({ id }) => act("resumed", id, (api) => api.resume(id))),
  ]);
}

/**
 * Every kind of fault comes once before any comes again, in an order and on victims that the seed gives.
 * One that finds nothing to strike is made up for. Gives how many of each kind struck.
 */
async function wreak(fleet, beforeFault) {
  const kinds = Object.keys(fleet.faults);
  const struck = [];
  const overlapping = new Set();
  let left = [];
  for (const draw of numbers(2 * faults, 1)) {
    if (struck.length + overlapping.size >= faults) await Promise.all(overlapping);
    if (struck.length >= faults) break;
    if (left.length === 0) left = [...kinds];
    const [kind] = left.splice(draw % left.length, 1);
    const ready = () => fleet.members.filter(({ api, frozen }) => api && !frozen);
    await expect.poll(() => ready().length, { timeout: 60_000 }).toBeGreaterThan(1);
    beforeFault();
    await sleep(200 + (draw % 600));
    const victim = ready()[(draw >> 4) % ready().length] ?? fleet.members[0];
    const fault = Promise.resolve(fleet.faults[kind](victim, draw >> 8)).then((hit) => {
      if (hit !== false) struck.push(kind);
      overlapping.delete(fault);
    });
    overlapping.add(fault);
    if (kind.startsWith("restart")) await fault;
  }
  expect(struck).toHaveLength(faults);
  return Object.fromEntries(kinds.map((kind) => [kind, struck.filter((each) => each === kind).length]));
}

/** Reads the whole log, checking each chain. Gives each event's header and hash. */
async function readLog(store) {
  const events = [];
  const heads = new Map();
  for (
    let page = await store.readAll("", 1000);
    page.length > 0;
    page = await store.readAll(page.at(-1).position, 1000)
  ) {
    for (const stored of page) {
      const header = decodeHeader(stored);
      checkLink(heads.get(stored.stream) ?? null, header);
      heads.set(stored.stream, stored);
      events.push({ ...header, hash: stored.hash });
    }
  }
  return events;
}

/** Both are of one and the same log: a scheduler that has just become the leader may add a seal at any moment. */
async function rowsAroundRebuild(fleet, store) {
  const query = (text) => ask(fleet, (api) => api.query(text));
  await query("mutation { sealLog { number } }");
  const head = await store.head();
  const live = await settledRows({ query }, fleet.stores);
  await query("mutation { rebuild { events } }");
  const rebuilt = await readModelRows(fleet.stores);
  return (await store.head()) === head ? { live, rebuilt } : rowsAroundRebuild(fleet, store);
}

test.each(stores)(
  `${tasks} tasks on three processes outlast ${faults} faults, with the log in %s`,
  { timeout: 120_000 + faults * 10_000 },
  async (log) => {
    const began = performance.now();
    const fleet = await startFleet(log);
    const tally = { approved: 0, resolved: 0, resumed: 0, shown: [], faults: {} };
    const draws = numbers(tasks, 2);
    const starts = [];
    let stormy = true;
    const attending = (async () => {
      while (stormy) await attend(fleet, tally, false).then(() => sleep(500));
    })();
    tally.faults = await wreak(fleet, () => {
      for (const draw of draws.splice(0, Math.ceil(tasks / faults)))
        starts.push(startTask(fleet, starts.length, draw).then((id) => witness(fleet, tally, id)));
    }).finally(() => {
      stormy = false;
    });
    const [ids] = await Promise.all([Promise.all(starts), attending]);

    const unfinished = async () => {
      await attend(fleet, tally, true);
      const query =
        "{ tasks(filter: { status: [QUEUED, RUNNING, WAITING, PAUSED, FAILED] }) { nodes { id stateBar } } }";
      return (await ask(fleet, (api) => api.query(query))).tasks.nodes;
    };
    await expect.poll(unfinished, { timeout: 90_000, interval: 500 }).toEqual([]);

    const { store } = await openLog(fleet.stores);
    const events = await readLog(store);
    const ofType = (type) => events.filter((event) => event.type === type);
    const hashes = new Set(events.map(({ hash }) => hash));
    expect(
      ofType("TaskCompleted")
        .map(({ correlationId }) => correlationId)
        .sort(),
    ).toEqual([...ids].sort());
    expect([ids.length, tally.shown.filter((hash) => !hashes.has(hash))]).toEqual([tasks, []]);
    expect(tally.shown.length).toBeGreaterThan(tasks);
    // No task here kills its process, so only a run of unlucky claims may pause one, and that must be rare.
    const pauses = ofType("TaskPaused").map(({ data }) => data.cause);
    expect(pauses.filter((cause) => cause !== "crashes")).toEqual([]);
    expect(pauses.length).toBeLessThanOrEqual(Math.ceil(tasks / 20));
    const calls = [];
    for (const id of ids)
      calls.push(...(await ask(fleet, (api) => api.calls(id))).map((call) => ({ ...call, taskId: id })));
    const irreversible = calls.filter(({ effect }) => effect === "IRREVERSIBLE");
    const ranAsLogged = ({ taskId, tool, status }) =>
      effectsOf(fleet.folder, taskId).filter((effect) => effect === tool).length === (status === "SUCCEEDED" ? 1 : 0);
    expect([irreversible.length, irreversible.filter((call) => !ranAsLogged(call))]).toEqual([tasks, []]);

    const { live, rebuilt } = await rowsAroundRebuild(fleet, store);
    expect(rebuilt).toEqual(live);

    await fleet.retire();
    expect(fleet.surprises).toEqual([]);
    expect(fleet.output.filter((line) => line.includes('"level":"error"') || /^\s+at /.test(line)).slice(0, 5)).toEqual(
      [],
    );
    const { shown, ...counts } = tally;
    const cutOff = { inDoubt: ofType("ToolCallDoubted").length, interrupted: ofType("ToolCallInterrupted").length };
    const seconds = Math.round((performance.now() - began) / 1000);
    console.log(
      JSON.stringify({ log: fleet.name, seed, tasks, events: events.length, ...cutOff, ...counts, seconds }, null, 2),
    );
  },
);
