import { once } from "node:events";
import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { link, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream/promises";
import { createGunzip, createGzip } from "node:zlib";
import { messageOf } from "../domain/core/errors.ts";
import { parseJson } from "../domain/core/json.ts";
import type { DataFolder } from "../infra/core/data-folder.ts";
import type { Environment } from "../infra/core/environment.ts";
import { MASTER_KEY_FILE, type MasterKey, provesMasterKey, readMasterKey } from "../infra/core/master-key.ts";
import { SetupError } from "../infra/core/setup-error.ts";
import { type BackupHeading, dumpTables, headingSchema, loadTables, proofIn } from "../infra/stores/postgres/dump.ts";
import { migrate } from "../infra/stores/postgres/migrate.ts";
import { onDatabase } from "./maintenance.ts";

const KEY_VARIABLE = "PERDURE_MASTER_KEY";

function refuseEventStore({ EVENTSTORE_URL }: Environment): void {
  if (EVENTSTORE_URL)
    throw new SetupError(
      "The log is in EventStoreDB, which this command does not cover. See docs/guides/back-up-and-restore.md.",
    );
}

/** Writes a backup, which gets its name only once it is complete. `masterKeyIn` says where the key is kept. */
export async function backUp(
  environment: Environment,
  folder: DataFolder,
  file: string,
): Promise<{ events: number; masterKeyIn: string }> {
  refuseEventStore(environment);
  if (existsSync(file)) throw new SetupError(`${file} is there already. Name a new file.`);
  if (!existsSync(dirname(file))) throw new SetupError(`There is no folder ${dirname(file)} to save the backup in.`);
  const keyInFolder = !environment.PERDURE_MASTER_KEY && existsSync(folder.file(MASTER_KEY_FILE));
  const partial = `${file}.${process.pid}.part`;
  const zip = createGzip({ level: 1 });
  const written = pipeline(zip, createWriteStream(partial, { mode: 0o600, flush: true }));
  const write = async (line: string) => void (zip.write(`${line}\n`) || (await once(zip, "drain")));
  try {
    const dumping = onDatabase(environment, folder, false, (database) =>
      dumpTables(database, keyInFolder, write),
    ).finally(() => zip.end());
    const [events] = await Promise.all([dumping, written]);
    await link(partial, file);
    return { events, masterKeyIn: keyInFolder ? folder.file(MASTER_KEY_FILE) : KEY_VARIABLE };
  } finally {
    await rm(partial, { force: true });
  }
}

interface KeySources {
  /** The key from the file that `--master-key-file` names. */
  given?: MasterKey;
  /** Asks for the key. It is set only on a terminal. */
  ask?: () => Promise<string | undefined>;
}

/** Nothing is written until the master key is known to open the backup. */
export async function restore(
  environment: Environment,
  folder: DataFolder,
  file: string,
  sources: KeySources = {},
): Promise<{ events: number; at: string; masterKeyIn: string }> {
  refuseEventStore(environment);
  const start = linesOf(file);
  const heading = headingSchema.safeParse(parseJson((await start.next()).value ?? "")).data;
  if (!heading) throw new SetupError(`${file} is not a backup that "perdure backup" made.`);
  const proof = await proofIn(start);
  const key = await findKey(environment, folder, heading, sources);
  if (proof && !provesMasterKey(proof, key.secret)) {
    throw new SetupError(
      `The master key in ${key.source} is not the one that this backup was made under, at ${heading.at}. Nothing was restored.`,
    );
  }
  const present = await folder.read(MASTER_KEY_FILE);
  if (present && !Buffer.from(present, "base64").equals(key.secret))
    throw new SetupError(`${folder.path} is in use. Restore into a new data folder.`);
  // A deployment that keeps its key off the disk goes on doing so.
  const isKept = key.source !== KEY_VARIABLE || heading.keyInFolder === true;
  if (isKept) await folder.write(MASTER_KEY_FILE, key.secret.toString("base64"));
  const events = await onDatabase(environment, folder, true, async (database) => {
    const lines = linesOf(file);
    await lines.next();
    const loaded = await loadTables(database, heading, lines);
    await migrate(database);
    return loaded;
  });
  return { events, at: heading.at, masterKeyIn: isKept ? folder.file(MASTER_KEY_FILE) : KEY_VARIABLE };
}

async function findKey(
  { PERDURE_MASTER_KEY: variable }: Environment,
  folder: DataFolder,
  { masterKey }: BackupHeading,
  { given, ask }: KeySources,
): Promise<MasterKey> {
  if (masterKey) return readMasterKey(masterKey, "the backup");
  if (given) return given;
  if (variable) return readMasterKey(variable, KEY_VARIABLE);
  const inFolder = await folder.read(MASTER_KEY_FILE);
  if (inFolder) return readMasterKey(inFolder, folder.file(MASTER_KEY_FILE));
  const answer = await ask?.();
  if (answer) return readMasterKey(answer, "your answer");
  throw new SetupError(
    `A backup opens only with the master key that it was made under. Name its file with --master-key-file, or set ${KEY_VARIABLE}. Nothing was restored.`,
  );
}

async function* linesOf(file: string): AsyncGenerator<string> {
  const unzip = createGunzip();
  const reading = pipeline(createReadStream(file), unzip);
  reading.catch(() => {});
  try {
    yield* createInterface({ input: unzip });
    await reading;
  } catch (error) {
    throw new SetupError(`Cannot read ${file} as a backup: ${messageOf(error)}. Nothing was restored.`);
  } finally {
    unzip.destroy();
  }
}
