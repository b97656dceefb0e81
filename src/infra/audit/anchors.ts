import { appendFile, mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import { LRUCache } from "lru-cache";
import { type Seal, sealDigest, sealSchema } from "../../domain/audit/seal.ts";
import { parseJson } from "../../domain/core/json.ts";
import type { Anchor } from "../../runtime/audit/ports.ts";
import { errorCode } from "../core/setup-error.ts";
import { exchange, webhookPolicy } from "../http/exchange.ts";

const TAIL_BYTES = 4096;

/** Reads the last complete seal in a file that has one on each line. */
async function lastSealIn(path: string): Promise<Seal | undefined> {
  const file = await open(path);
  try {
    const { size } = await file.stat();
    const { buffer, bytesRead } = await file.read(
      Buffer.alloc(TAIL_BYTES),
      0,
      TAIL_BYTES,
      Math.max(0, size - TAIL_BYTES),
    );
    const lines = new TextDecoder().decode(buffer.subarray(0, bytesRead)).split(/[\r\n]/);
    return lines.map((line) => sealSchema.safeParse(parseJson(line)).data).findLast(Boolean);
  } finally {
    await file.close();
  }
}

const REMEMBERED_SEALS = 1000;

/** Returns the seal to check the log against: the file's last, or the last before its chain breaks. */
export async function anchorIn(path: string): Promise<Seal | undefined> {
  // A sender that got no answer sends the same seals again.
  const seen = new LRUCache<string, true>({ max: REMEMBERED_SEALS });
  const file = await open(path);
  let last: Seal | undefined;
  try {
    for await (const line of file.readLines()) {
      const seal = sealSchema.safeParse(parseJson(line.trim())).data;
      if (!seal || seen.has(sealDigest(seal))) continue;
      if (last && seal.number <= last.number + 1 && seal.previous !== sealDigest(last)) break;
      seen.set(sealDigest(seal), true);
      last = seal;
    }
    return last;
  } finally {
    await file.close();
  }
}

export function fileAnchor(path: string): Anchor {
  const unlessAbsent = (error: unknown) => (errorCode(error) === "ENOENT" ? undefined : Promise.reject(error));
  return {
    name: "write seals to their file",
    latest: () => anchorIn(path).catch(unlessAbsent),
    reached: async () => (await lastSealIn(path).catch(unlessAbsent))?.number ?? -1,
    async add(seals) {
      await mkdir(dirname(path), { recursive: true });
      // Each write begins a line, in case a crash cut the last one off.
      await appendFile(path, `\n${seals.map((seal) => JSON.stringify(seal)).join("\n")}`, { flush: true });
    },
  };
}

export function webhookAnchor(address: string, headers: Record<string, string>): Anchor {
  const url = new URL(address);
  const policy = webhookPolicy(url, headers);
  let reached: number | undefined;
  return {
    name: "post seals to their webhook",
    reached: async () => reached,
    async add(seals, signal) {
      const body = JSON.stringify({ seals });
      await exchange({ method: "POST", url, headers: { "Content-Type": "application/json" }, body }, policy, signal);
      reached = seals.at(-1)?.number;
    },
  };
}
