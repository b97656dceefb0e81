import { randomBytes } from "node:crypto";
import { link, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { messageOf } from "../../domain/core/errors.ts";
import { errorCode, SetupError } from "./setup-error.ts";

export const DEFAULT_DATA_FOLDER = ".perdure";
export const ADMIN_TOKEN_FILE = "admin-token";
export const SERVER_URL_FILE = "server-url";

/** Where a server keeps its embedded database and the secrets that it makes for itself. Created on first write. */
export class DataFolder {
  readonly path: string;

  constructor(path: string) {
    this.path = resolve(path);
  }

  file(name: string): string {
    return join(this.path, name);
  }

  async create(): Promise<void> {
    try {
      const created = await mkdir(this.path, { recursive: true, mode: 0o700 });
      if (created) await writeFile(this.file(".gitignore"), "*\n");
    } catch (error) {
      throw new SetupError(
        `Cannot create the data folder ${this.path}: ${messageOf(error)}. Choose another with --data.`,
      );
    }
  }

  /** A folder inside it that only the owner can read, if the data folder exists and can be written. */
  privateFolder(name: string): Promise<string | undefined> {
    const path = this.file(name);
    return mkdir(path, { mode: 0o700 }).then(
      () => path,
      (error) => (errorCode(error) === "EEXIST" ? path : undefined),
    );
  }

  async read(name: string): Promise<string | undefined> {
    try {
      return (await readFile(this.file(name), "utf8")).trim();
    } catch (error) {
      if (errorCode(error) === "ENOENT") return undefined;
      throw new SetupError(`Cannot read ${this.file(name)}: ${messageOf(error)}.`);
    }
  }

  async write(name: string, text: string): Promise<void> {
    await this.create();
    await writeFile(this.file(name), `${text}\n`, { mode: 0o600, flush: true });
  }

  /** Generates a secret on first use. It is hard-linked into place, so processes that start together agree on one. */
  async secret(name: string, encoding: "base64" | "base64url"): Promise<string> {
    const existing = await this.read(name);
    if (existing !== undefined) return existing;
    const temporary = `${name}.${randomBytes(6).toString("hex")}`;
    await this.write(temporary, randomBytes(32).toString(encoding));
    try {
      await link(this.file(temporary), this.file(name));
    } catch (error) {
      if (errorCode(error) !== "EEXIST") throw error;
    } finally {
      await rm(this.file(temporary));
    }
    return this.secret(name, encoding);
  }
}
