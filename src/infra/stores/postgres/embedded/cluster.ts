import { chown, mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { SetupError } from "../../../core/setup-error.ts";
import { finished, type Installation, isRoot, launch, NOBODY } from "./launch.ts";

export const CLUSTER = "cluster";
export const USER = "perdure";

/** The major version that made the database files, if there are any. */
export async function clusterMajor(home: string): Promise<string | undefined> {
  return (await readFile(join(home, CLUSTER, "PG_VERSION"), "utf8").catch(() => undefined))?.trim();
}

/** Creates the database files on first use. They get their real name only when whole, so a kill midway does no harm. */
export async function ensureCluster(installation: Installation, major: string, password: string): Promise<void> {
  const { home } = installation;
  const existing = await clusterMajor(home);
  if (existing === major) return;
  if (existing !== undefined) {
    throw new SetupError(
      `${home} was made by Postgres ${existing}, and this is Postgres ${major}. Set PERDURE_POSTGRES_BIN to the programs that made it.`,
    );
  }

  const draft = `draft-${process.pid}`;
  const passwordFile = join(home, "password");
  await mkdir(home, { recursive: true, mode: 0o700 });
  await rm(join(home, draft), { recursive: true, force: true });
  await writeFile(passwordFile, password, { mode: 0o600 });
  if (isRoot()) await Promise.all([home, passwordFile].map((path) => chown(path, NOBODY, NOBODY)));
  const { code, output } = await finished(
    launch(installation, "initdb", (reach) => [
      `--pgdata=${join(reach, draft)}`,
      `--username=${USER}`,
      `--pwfile=${join(reach, "password")}`,
      "--auth=scram-sha-256",
      "--encoding=UTF8",
      "--locale=C",
    ]),
  );
  await rm(passwordFile);
  if (code !== 0) throw new SetupError(`Cannot create the embedded database in ${home}:\n${output}`);
  await rename(join(home, draft), join(home, CLUSTER));
}
