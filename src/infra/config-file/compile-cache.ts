import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createJiti, type TransformOptions, type TransformResult } from "jiti";
import { sha256 } from "../../domain/core/digest.ts";
import { decrypt, encrypt, IV_BYTES } from "../../domain/log/encryption.ts";
import { PACKAGE } from "../core/package.ts";

const ENCRYPTED_ENDING = ".sealed";

/**
 * jiti's compiler, with a cache in this folder. A config may have secrets written in it, so each file's compiled form is
 * encrypted under a key that is derived from its source: only someone who has the source can read it.
 */
export function cachedCompiler(folder: string): (options: TransformOptions) => TransformResult {
  const compile = createJiti(folder, { fsCache: false }).options.transform;
  if (!compile) throw new Error("jiti has no compiler.");
  // Files that jiti's own cache left here are in plain text, so they are removed.
  attempt(() => {
    for (const name of readdirSync(folder)) if (!name.endsWith(ENCRYPTED_ENDING)) rmSync(join(folder, name));
  });
  return (options) => {
    const { source, ...settings } = options;
    const name = sha256(JSON.stringify(settings)) + ENCRYPTED_ENDING;
    const key = Buffer.from(sha256(`compiled by ${PACKAGE.version}\n${source}`), "hex");
    const cached = attempt(() => decrypt(key, name, readFileSync(join(folder, name))));
    if (cached) return { code: cached.toString() };
    const result = compile(options);
    if (!result.error)
      attempt(() =>
        writeFileSync(join(folder, name), encrypt(key, randomBytes(IV_BYTES), name, Buffer.from(result.code))),
      );
    return result;
  };
}

/** A cache that cannot be read or written only costs time. */
function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
