import { upload } from "./api/attachments/upload.ts";
import { Authenticator, type Credentials, type SignIn } from "./api/core/auth.ts";
import { localTransport } from "./api/transport/local.ts";
import { type Mounted, mounted } from "./api/transport/mounted.ts";
import { createWeb, serveOn } from "./api/transport/server.ts";
import { bindStores, rebindStores, requireIdle, watchStores } from "./app/binding.ts";
import { startCore } from "./app/core/core.ts";
import { type Wired, wireFeatures } from "./app/core/feature.ts";
import { LiveDeployment } from "./app/core/live-deployment.ts";
import { projectorRole, routesOf, schedulerRole, workerRole } from "./app/core/roles.ts";
import { generatedSecrets } from "./app/core/secrets.ts";
import { apiSchema, FEATURES, PROJECTIONS } from "./app/features.ts";
import { recordDeployment } from "./app/plan.ts";
import type { Transport } from "./client/transport.ts";
import type { Grant } from "./domain/core/access.ts";
import type { ResolvedConfig } from "./infra/config-file/resolve.ts";
import { ADMIN_TOKEN_FILE, type DataFolder } from "./infra/core/data-folder.ts";
import type { Environment } from "./infra/core/environment.ts";
import { jwtGrants } from "./infra/core/jwt.ts";
import { listen } from "./infra/core/listen.ts";
import { packageFile } from "./infra/core/package.ts";
import { Teardown } from "./infra/core/teardown.ts";
import { rememberLocation } from "./infra/stores/postgres/archive-work.ts";
import { watchDisk } from "./infra/stores/postgres/disk-watch.ts";
import { announce, liveMembers } from "./infra/stores/postgres/presence.ts";
import { DECLARE_RESTORED, isRestored, noteOrigin } from "./infra/stores/postgres/restores.ts";
import { openStorage } from "./infra/stores/storage.ts";
import { startTracing } from "./infra/telemetry/tracing.ts";
import { queueDepth } from "./projections/queue/queries.ts";
import { measureHealth } from "./runtime/cluster/health.ts";
import { PROCESS_ROLES, type ProcessRole } from "./runtime/cluster/ports.ts";
import type { Clock } from "./runtime/core/clock.ts";
import type { Logger } from "./runtime/core/logger.ts";
import { logRestore } from "./runtime/restores/log-restore.ts";

export { backUp, restore } from "./app/backup.ts";
export { examine } from "./app/doctor.ts";
export { rotateMasterKey } from "./app/maintenance.ts";
export { migrateLog } from "./app/migrate-log.ts";
export { planFor } from "./app/plan.ts";

export interface AppOptions {
  config: ResolvedConfig;
  folder: DataFolder;
  /** Where to listen. */
  host?: string;
  port?: number;
  /** Set in the place of a port, when another program serves the app. `grant` is that program's own. */
  hosted?: { grant: Grant; withConsole: boolean };
  environment: Environment;
  logger: Logger;
  /** The roles that this process takes. Default: all of them. */
  roles?: readonly ProcessRole[];
  /** Drops the read models first, even if they came from another log. */
  resetReadModels?: boolean;
  /** Replaces the database's clock, for simulations. */
  clock?: Clock;
}

export interface App {
  url: string;
  core: Wired;
  /** How a hosted app is reached. */
  guest: (Mounted & { transportFor(credentials: Credentials): Transport }) | undefined;
  /** Replaces the models, tools, agents and tokens. Tasks keep their agent version until they are upgraded. */
  reload(config: ResolvedConfig): Promise<void>;
  /** Resolves with the cause if the log is moved or restored under the running process, which then stops. */
  superseded: Promise<unknown>;
  /** Drains the worker, then stops everything else. */
  stop(): Promise<void>;
}

/** If anything fails to start, what has started is stopped again. */
export async function startApp(options: AppOptions): Promise<App> {
  const teardown = new Teardown();
  try {
    return await wire(options, teardown);
  } catch (error) {
    await teardown.run().catch(() => {});
    throw error;
  }
}

async function wire(options: AppOptions, teardown: Teardown): Promise<App> {
  const { folder, environment, logger, hosted, roles = PROCESS_ROLES } = options;
  const { limits, worker: workerSettings, server: serverSettings } = options.config.settings;
  const { config } = options;
  let stopping = false;

  const tracer = await startTracing(environment, logger, teardown);
  const deployment = new LiveDeployment(config, logger);
  await deployment.load(config);
  teardown.add(() => deployment.close());
  const storage = await openStorage(environment, folder, teardown);
  const writeProblem = watchDisk(
    storage.database,
    environment.DATABASE_URL ? undefined : folder.path,
    logger,
    teardown,
  );
  const { server, url = serverSettings.url ?? "" } = hosted
    ? {}
    : await listen(options.host ?? "127.0.0.1", options.port ?? 0);
  teardown.add(() => server?.close());
  const given = {
    deployment: deployment.current,
    limits,
    logger,
    tracer,
    environment,
    folder,
    url,
    projections: PROJECTIONS,
  };
  const core = wireFeatures(await startCore(storage, { ...given, clock: options.clock }, teardown), FEATURES, teardown);
  const { id, sql, readModelStore: readModels } = core;
  if (options.resetReadModels) {
    await requireIdle(storage);
    await sql.query(DECLARE_RESTORED);
    await rebindStores(storage);
  }
  await bindStores(storage);
  await core.log.unlessDamaged(() => core.tiers.archiveLog.catchUp());
  const { archive } = deployment.current();
  archive?.objects.prepare?.();
  if (archive) await rememberLocation(sql, archive.location);
  // Only a worker logs the restore, so that a backup can be inspected without adding to its log.
  if ((await isRestored(sql)) && roles.includes("worker")) {
    await logRestore({ ...core, hotLog: core.tiers.hotLog });
    await noteOrigin(sql);
    logger.warn({}, "The log has been restored. Irreversible calls of the work that was open will wait for approval");
  }
  const presence = await announce(sql, { id, roles }, workerSettings.lease);
  teardown.add(() => presence.close());

  const projector = roles.includes("projector")
    ? projectorRole(core, options.config.settings.projector.partitions, teardown)
    : undefined;

  const worker = roles.includes("worker")
    ? workerRole(core, { concurrency: workerSettings.concurrency, tracer })
    : undefined;

  const firstSignIn = roles.includes("api") ? await signInOf(config, options, core.clock) : undefined;
  // Every generated secret exists by now, and nothing has run the config's code or taken a request yet.
  deployment.redact(await generatedSecrets(folder));
  const scheduler = roles.includes("scheduler") ? schedulerRole(core, teardown) : undefined;
  const backend = firstSignIn && { ...core, authenticator: new Authenticator(firstSignIn) };

  const health = () =>
    measureHealth({
      clock: core.clock,
      id,
      members: () => liveMembers(sql),
      head: () => core.log.head(),
      queue: () => queueDepth(sql, core.clock.now()),
      readModels: () => readModels.status(core.clock.now()),
      damagedStreams: () => readModels.damaged.count(),
      local: () => ({
        stopping,
        writeProblem: writeProblem(),
        running: worker?.running ?? 0,
        isLeader: { projector: projector?.leading.queue ?? false, scheduler: scheduler?.leading ?? false },
        projects: projector?.leading ?? {},
      }),
    });
  const api = backend && { backend, schema: apiSchema(), routes: routesOf(core), upload };
  const withConsole = hosted?.withConsole ?? true;
  const web = await createWeb(
    { health, ...(withConsole && { metrics: (measured) => core.metrics.render(measured) }) },
    api,
    { origins: serverSettings.origins, assets: withConsole ? packageFile("dist") : undefined },
  );
  const guest = server ? undefined : mounted(web);
  teardown.add(server ? serveOn(server, web) : () => guest?.stop());

  // In turn, so that a slow record does not overwrite that of a later config.
  let recorded = worker && recordDeployment(core, deployment);
  deployment.onChange = () => {
    worker?.wake();
    recorded = recorded?.then(() => recordDeployment(core, deployment));
  };
  await recorded;
  worker?.start();
  teardown.add(() => {
    stopping = true;
    readModels.stop();
    return worker?.drain(workerSettings.drainTimeout);
  });
  const superseded = new Promise<unknown>((resolve) => teardown.add(watchStores(storage, resolve)));
  void superseded.then(teardown.run).catch(() => {});
  logger.info({ process: id, roles, url, log: core.log.id }, "Started");

  return {
    url,
    core,
    guest: api && guest && { ...guest, transportFor: (credentials) => localTransport(api, credentials) },
    stop: teardown.run,
    superseded,
    async reload(next) {
      // All that can fail comes before anything is replaced.
      const signIn = backend && (await signInOf(next, options, core.clock));
      deployment.redact(await generatedSecrets(folder));
      await deployment.load(next);
      if (signIn) backend?.authenticator.replace(signIn);
      await recorded;
    },
  };
}

/** No call is anonymous: a config without tokens gets an admin token in the data folder. */
async function signInOf(
  { settings: { auth } }: ResolvedConfig,
  { folder, hosted }: AppOptions,
  clock: Clock,
): Promise<SignIn> {
  const own = hosted ? [hosted.grant] : [];
  if (auth) return { grants: [...auth.tokens, ...own], signed: auth.jwt && jwtGrants(auth.jwt, clock.now) };
  const token = await folder.secret(ADMIN_TOKEN_FILE, "base64url");
  return { grants: [{ token, actor: "admin", roles: ["admin"], relay: false }, ...own] };
}
