import { readFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { DataFolder } from "../../../src/infra/core/data-folder.ts";
import { startEmbeddedPostgres } from "../../../src/infra/stores/postgres/embedded/server.ts";
import { apiClient } from "../../support/api-client.ts";
import { sleep } from "../../support/async.ts";
import { restartableEventServer } from "../../support/event-server.ts";
import { connectedBy } from "../../support/pgbouncer.ts";
import { perdure } from "../../support/process.ts";
import { faultyProxy, holdsAppend, loseAnswer } from "../../support/proxy.ts";
import { eventStoreVariables, scratchFolder } from "../../support/scratch.ts";
import { shopFolder } from "../../support/shop.ts";

const LEASE_MS = 2000;
const ROLES = ["api,worker,projector", "api,worker,scheduler", "api,worker,projector,scheduler"];

/** One server process behind its own proxies to the stores. It is started again whenever it exits, as a supervisor would. */
async function member(folder, stores, roles, { output, surprises }) {
  // The log's proxy comes last.
  const names = ["DATABASE_DIRECT_URL", "DATABASE_URL", "EVENTSTORE_URL"].filter((name) => stores[name]);
  const proxies = await Promise.all(names.map((name) => faultyProxy(stores[name])));
  const env = {
    ...stores,
    ...Object.fromEntries(names.map((name, n) => [name, proxies[n].url])),
    SHOP_MODEL_CONCURRENCY: "8",
    SHOP_PARTITIONS: "2",
    SHOP_WORKER: `{"lease": "${LEASE_MS}ms"}`,
  };
  const self = { proxies, api: undefined, run: undefined, frozen: false, retired: false };
  const supervise = async () => {
    while (!self.retired) {
      const run = perdure(["serve", "--port", "0", "--roles", roles], { cwd: folder, env });
      self.run = run;
      run.child.stdout.on("data", () => {
        const url = /listening on (http:\S+)\/graphql/.exec(run.stdout)?.[1];
        if (url) self.api = apiClient(url, "admin");
      });
      const ending = await run.exited;
      // A process may fail to start while a store is away. One that has started ends only when it is killed.
      if (ending !== "SIGKILL" && self.api) surprises.push(`${ending}: ${run.stderr.slice(-500)}`);
      self.api = undefined;
      output.push(...run.stderr.split("\n"));
      await sleep(100);
    }
  };
  const supervising = supervise();
  self.retire = () => {
    self.retired = true;
    self.run.child.kill("SIGKILL");
    return supervising;
  };
  return self;
}

/** Three processes on stores of their own, and the faults that can befall them. Each resolves once it is over, with false if it found nothing to strike. */
export async function startFleet(log) {
  const data = scratchFolder();
  const postgres = await startEmbeddedPostgres(new DataFolder(data), process.env.PERDURE_POSTGRES_BIN);
  onTestFinished(postgres.stop);
  const eventServer = log === "eventstore" ? await restartableEventServer() : undefined;
  const { stores, pooler } = await connectedBy(eventServer ? "direct" : "pgbouncer", {
    DATABASE_URL: postgres.url,
    PERDURE_MASTER_KEY: Buffer.alloc(32, 7).toString("base64"),
    ...(eventServer && { ...eventStoreVariables(), EVENTSTORE_URL: eventServer.url }),
  });
  const folder = shopFolder();
  const output = [];
  const surprises = [];
  const members = await Promise.all(ROLES.map((roles) => member(folder, stores, roles, { output, surprises })));
  const retire = () => Promise.all(members.map((each) => each.retire()));
  onTestFinished(retire);

  const proxyOf = ({ proxies }, draw) => proxies[draw % proxies.length];
  const repliesToLose = new Set();
  for (const { proxies } of members) {
    proxies.at(-1).onRequest = (bytes, link) => {
      const debt = [...repliesToLose].find(({ paid }) => !paid);
      if (!debt || link.onAnswer || !holdsAppend(bytes)) return;
      debt.paid = true;
      loseAnswer(link);
    };
  }
  const faults = {
    "kill -9": ({ run }) => run.child.kill("SIGKILL") && run.exited,
    async "SIGSTOP past the lease"(victim) {
      victim.frozen = victim.run.child.kill("SIGSTOP");
      await sleep(LEASE_MS * 1.5);
      victim.run.child.kill("SIGCONT");
      victim.frozen = false;
    },
    async "restart of Postgres"(_victim, draw) {
      // Its supervisor starts it again. SIGQUIT skips the checkpoint, so the start is a recovery.
      const pid = Number.parseInt(readFileSync(join(data, "postgres/cluster/postmaster.pid"), "utf8"), 10);
      process.kill(pid, draw % 2 ? "SIGQUIT" : "SIGINT");
      await sleep(1500);
    },
    ...(eventServer && { "restart of the event store": () => eventServer.restart() }),
    ...(pooler && { "restart of PgBouncer": () => pooler.kill().then(pooler.start) }),
    "connections cut": (victim, draw) => proxyOf(victim, draw).cut(),
    "connections gone silent": (victim, draw) => proxyOf(victim, draw).silence(),
    async "lost reply to an append"() {
      const debt = { paid: false };
      repliesToLose.add(debt);
      for (let waits = 0; !debt.paid && waits < 200; waits++) await sleep(50);
      repliesToLose.delete(debt);
      return debt.paid;
    },
  };
  const name = `${eventServer?.name ?? "Postgres"}${pooler ? ", with PgBouncer" : ""}`;
  return { members, faults, folder, stores, output, surprises, retire, name };
}
