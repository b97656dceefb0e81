import { randomBytes } from "node:crypto";
import { Authenticator } from "./api/auth.ts";
import { serveApi } from "./api/server.ts";
import type { Services } from "./api/services.ts";
import type { Grant } from "./domain/access.ts";
import { messageOf } from "./domain/errors.ts";
import type { Environment } from "./infra/config/deploy.ts";
import type { ResolvedConfig } from "./infra/config/resolve.ts";
import { ADMIN_TOKEN_FILE, type DataFolder } from "./infra/data-folder.ts";
import { listen } from "./infra/listen.ts";
import { announceWorker } from "./infra/postgres/presence.ts";
import { openStorage } from "./infra/storage.ts";
import { Teardown } from "./infra/teardown.ts";
import { Projector } from "./projections/projector.ts";
import { workQueue } from "./projections/queue/queries.ts";
import { PROJECTIONS, ReadModels } from "./projections/read-models.ts";
import { AgentVersions } from "./runtime/agent/versions.ts";
import { EventLog } from "./runtime/log/event-log.ts";
import { Feed } from "./runtime/log/feed.ts";
import type { Logger } from "./runtime/logger.ts";
import { TaskCommands } from "./runtime/task/commands.ts";
import { Deltas } from "./runtime/task/deltas.ts";
import { Dispatcher } from "./runtime/task/dispatcher.ts";
import { TaskFollower } from "./runtime/task/follower.ts";
import { TaskReader } from "./runtime/task/reader.ts";
import { TaskRepository } from "./runtime/task/repository.ts";
import { ToolExecutor } from "./runtime/tools/executor.ts";
import { Worker } from "./runtime/worker/worker.ts";

export interface AppOptions {
  config: ResolvedConfig;
  folder: DataFolder;
  host: string;
  port: number;
  environment: Environment;
  logger: Logger;
}

export interface App {
  url: string;
  services: Services;
  feed: Feed;
  /** Replaces the models, tools, agents and tokens. Tasks keep the agent version that they began with. */
  reload(config: ResolvedConfig): Promise<void>;
  /** Drains the worker, then stops everything else. */
  stop(): Promise<void>;
}

/** If a part fails to start, those before it are stopped again. */
export async function startApp(options: AppOptions): Promise<App> {
  const teardown = new Teardown();
  try {
    return await wire(options, teardown);
  } catch (error) {
    await teardown.run().catch(() => {});
    throw error;
  }
}

async function wire({ config, folder, host, port, environment, logger }: AppOptions, teardown: Teardown): Promise<App> {
  const { limits, worker: workerSettings, server: serverSettings } = config.settings;
  let current = config;
  let stopping = false;
  const deployment = () => current.deployment;
  const now = () => Date.now();

  const { database: sql, store, keyring } = await openStorage(environment, folder, teardown);
  const { server, url } = await listen(host, port);
  teardown.add(() => server.close());

  const log = new EventLog(store, keyring);
  const tasks = new TaskRepository(log);
  const versions = new AgentVersions(log, now);
  const reader = new TaskReader(log, tasks, versions);
  const deltas = new Deltas();
  const feed = new Feed(store);
  await feed.start();
  teardown.add(() => feed.stop());

  const projector = new Projector({ sql, log, tasks, feed, logger }, PROJECTIONS);
  await projector.start();
  teardown.add(() => projector.stop());
  const readModels = new ReadModels(sql, store, projector);

  const id = randomBytes(6).toString("hex");
  const presence = await announceWorker(sql, id, workerSettings.lease);
  teardown.add(() => presence.close());
  const worker = new Worker({
    ...{ id, concurrency: workerSettings.concurrency, queue: workQueue(sql), log, feed, tasks, versions, deployment },
    ...{ executor: new ToolExecutor(limits.toolResultBytes), deltas, limits, logger, now },
  });
  projector.onProgress(worker.wake);

  const dispatcher = new Dispatcher(tasks, worker, now);
  const services: Services = {
    ...{ reader, deltas, readModels, log, keyring, versions, deployment, limits, logger },
    commands: new TaskCommands({
      dispatcher,
      reader,
      keyring,
      versions,
      deployment,
      now,
      log,
      jsonDepth: limits.jsonDepth,
    }),
    follower: new TaskFollower(log, feed, tasks),
    authenticator: new Authenticator(await grantsOf(config, folder)),
    problems: async () =>
      stopping ? ["The server is shutting down."] : readModels.problems().catch((error) => [messageOf(error)]),
  };
  teardown.add(await serveApi(server, services, serverSettings.origins));

  worker.start();
  teardown.add(() => {
    stopping = true;
    return worker.drain(workerSettings.drainTimeout);
  });

  return {
    url,
    services,
    feed,
    stop: teardown.run,
    async reload(next) {
      services.authenticator.replace(await grantsOf(next, folder));
      current = next;
      worker.wake();
    },
  };
}

/** No call is anonymous: a config without tokens gets an admin token in the data folder. */
async function grantsOf({ settings }: ResolvedConfig, folder: DataFolder): Promise<Grant[]> {
  if (settings.auth) return settings.auth.tokens;
  return [
    { token: await folder.secret(ADMIN_TOKEN_FILE, "base64url"), actor: "admin", roles: ["admin"], relay: false },
  ];
}
