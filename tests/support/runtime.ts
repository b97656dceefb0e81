import { execute as executeDocument, parse, validate } from "graphql";
import { expect, onTestFinished } from "vitest";
import { Authenticator } from "../../src/api/core/auth.ts";
import { Context } from "../../src/api/core/context.ts";
import { presentError } from "../../src/api/core/errors.ts";
import { startCore } from "../../src/app/core/core.ts";
import { wireFeatures } from "../../src/app/core/feature.ts";
import { workerHooks } from "../../src/app/core/roles.ts";
import { apiSchema, FEATURES } from "../../src/app/features.ts";
import { workspacesApp } from "../../src/app/workspaces/feature.ts";
import { resolveConfig } from "../../src/infra/config-file/resolve.ts";
import { Teardown } from "../../src/infra/core/teardown.ts";
import { NO_TRACER } from "../../src/runtime/agent/tracer.ts";
import { apiClient } from "./api-client.ts";
import { configWith } from "./config.ts";
import { MemoryCluster } from "./in-memory.ts";
import { runTurnsOn } from "./turns.ts";

/** No task needs this many timers to get where a test wants it. */
const TIMERS_MAX = 20_000;

/** No stream is damaged or archived, and anything else that needs a read model is a test for tests/e2e. */
const NO_POSTGRES = {
  separatePool: () => ({ async end() {} }),
  async query(text) {
    if (/damaged_streams|perdure_ops\.archive_/.test(text)) return [];
    throw new Error(`The in-memory runtime has no Postgres for: ${text.slice(0, 80)}`);
  },
};

const documents = new Map();

/** Checking a query against the schema costs more than most steps of a task do, so each text is checked once. */
async function graphql({ source, ...request }) {
  const schema = apiSchema();
  if (!documents.has(source)) {
    const document = parse(source);
    documents.set(source, { document, errors: validate(schema, document) });
  }
  const { document, errors } = documents.get(source);
  return errors.length > 0 ? { errors } : executeDocument({ schema, document, ...request });
}

/**
 * The runtime with every feature, on an in-memory store and a virtual clock. It gives the same client as `launch` in
 * app.ts, with the resolvers called in this process. It has no read models, scheduler or sockets.
 *
 * Time passes only in `api.clock`, and in `until`, `untilCall`, `waitFor` and `eventually`, as far as each must.
 * A second call with `api.stores` is another process, or a restart after `api.stop()` or `api.kill()`.
 */
export async function launch(parts, cluster = new MemoryCluster(), { roles = ["worker"] } = {}) {
  const logged = [];
  const write = (level) => (fields, message) => logged.push({ level, message, ...fields });
  const logger = { debug() {}, info() {}, warn: write("warn"), error: write("error") };
  const resolve = (config) => resolveConfig(configWith(config), "The test's config", {});
  const config = resolve(parts);
  const { limits, auth, worker: settings } = config.settings;
  let { deployment } = config;

  const teardown = new Teardown();
  const { store, clock, kill } = cluster.connect();
  const storage = { database: NO_POSTGRES, store, keyring: cluster.keyring, bus: cluster.bus };
  const given = {
    deployment: () => deployment,
    limits,
    logger,
    tracer: NO_TRACER,
    clock,
    projections: [],
    url: "",
    environment: {},
    folder: { path: "" },
  };
  const liveForkOf = async (id) => {
    const forks = [...cluster.taskIds].filter((each) => each.startsWith("fork-"));
    const tasks = await Promise.all(forks.map((each) => core.reader.find(each)));
    return tasks.find((task) => task?.fork.parent.id === id && task.fork.tools === "LIVE")?.id;
  };
  const features = [
    ...FEATURES.filter((feature) => feature !== workspacesApp),
    { bind: () => ({ services: { liveForkOf } }) },
  ];
  const core = wireFeatures(await startCore(storage, given, teardown), features, teardown);
  const worker = roles.includes("worker")
    ? cluster.startWorker({
        ...core,
        concurrency: settings.concurrency,
        tracer: NO_TRACER,
        ...workerHooks(core, NO_TRACER),
      })
    : undefined;
  const backend = { ...core, authenticator: new Authenticator({ grants: auth.tokens }) };

  async function execute(token, headers, { query: source, variables: variableValues }) {
    const onBehalfOf = Object.entries(headers).find(([name]) => /^perdure-on-behalf-of$/i.test(name))?.[1];
    const contextValue = await Context.open(backend, { authorization: `Bearer ${token}`, onBehalfOf });
    const sent = JSON.parse(JSON.stringify(variableValues));
    const { data, errors } = await cluster.clock.run(graphql({ source, variableValues: sent, contextValue }));
    const needsPostgres = errors?.find(({ message }) => message.includes("has no Postgres"));
    if (needsPostgres) throw needsPostgres;
    return JSON.parse(JSON.stringify({ data, errors: errors?.map((error) => presentError(error, logger)) }));
  }

  /** Runs the check until it passes. While no task runs, the clock skips to when the next is due. */
  async function eventually(check) {
    for (let timers = 0, checkedAt = null; ; timers++) {
      const head = await settled();
      try {
        if (head !== checkedAt || timers % 20 === 0) return await check();
      } catch (error) {
        checkedAt = head;
        if (timers >= TIMERS_MAX) throw error;
      }
      const dueInMs = Math.min(...(await cluster.scheduled(core.tasks)).map(({ at }) => at)) - clock.now();
      if (dueInMs > 0 && dueInMs < Infinity) await cluster.clock.jump(dueInMs);
      if (!(await cluster.clock.fireNext())) return check();
    }
  }

  /** Returns when nothing more happens without time passing. */
  async function settled() {
    for (let head = null; ; ) {
      await cluster.clock.settle();
      const latest = await cluster.store.head();
      if (latest === head) return head;
      head = latest;
    }
  }

  const leave = () => cluster.liveWorkers.delete(core.id);
  const stop = () =>
    cluster.clock.run(Promise.resolve(worker?.drain(settings.drainTimeout)).then(teardown.run).then(leave));
  onTestFinished(kill);
  return {
    ...apiClient("", "admin", {}, { execute, untilPasses: eventually }),
    app: { core, stop },
    clock: cluster.clock,
    stores: cluster,
    logged,
    eventually,
    settled,
    stop,
    /** As `kill -9`: what it was doing is never heard of again. */
    kill() {
      kill();
      leave();
    },
    async reload(next) {
      ({ deployment } = resolve(next));
      worker?.wake();
    },
  };
}

export const runTurns = runTurnsOn(launch);

/** Waits until so many calls are waiting for approval, in whichever tasks, and gives them. It reads the tasks' streams. */
export function waitingCalls(api, count = 1) {
  const fields = "id status tool version arguments caution approversNeeded task { id agent }";
  const callsOf = async (id) =>
    (await api.fields(id, `toolCalls(first: 1000) { nodes { ${fields} } }`)).toolCalls.nodes;
  return api.eventually(async () => {
    const calls = await Promise.all([...api.stores.taskIds].map(callsOf));
    const waiting = calls.flat().filter(({ status }) => status === "AWAITING_APPROVAL");
    expect(waiting).toHaveLength(count);
    return waiting;
  });
}
