import { appendFile, mkdir, open } from "node:fs/promises";
import { dirname } from "node:path";
import type { Seal } from "../../domain/audit/seal.ts";
import { sealSchema } from "../../domain/audit/seal.ts";
import { parseJson } from "../../domain/json.ts";
import type { Witness } from "../../runtime/audit/ports.ts";
import { exchange } from "../http/exchange.ts";
import { originRule } from "../http/hosts.ts";
import { errorCode } from "../setup-error.ts";

const TAIL_BYTES = 4096;

/** The last whole seal in a file of them, one to a line. */
export async function lastSealIn(path: string): Promise<Seal | undefined> {
  const file = await open(path);
  try {
    const { size } = await file.stat();
    const { buffer, bytesRead } = await file.read(
      Buffer.alloc(TAIL_BYTES),
      0,
      TAIL_BYTES,
      Math.max(0, size - TAIL_BYTES),
    );
    const lines = buffer
      .toString("utf8", 0, bytesRead)
      .replace(/^\uFEFF/, "")
      .split(/[\r\n]/);
    return lines.map((line) => sealSchema.safeParse(parseJson(line)).data).findLast(Boolean);
  } finally {
    await file.close();
  }
}

export function fileWitness(path: string): Witness {
  const latest = () =>
    lastSealIn(path).catch((error) => (errorCode(error) === "ENOENT" ? undefined : Promise.reject(error)));
  return {
    name: "write seals to their file",
    latest,
    reached: async () => (await latest())?.number ?? -1,
    async add(seals) {
      await mkdir(dirname(path), { recursive: true });
      // Each write begins a line, in case a crash cut the last one off.
      await appendFile(path, `\n${seals.map((seal) => JSON.stringify(seal)).join("\n")}`, { flush: true });
    },
  };
}

export function webhookWitness(address: string, headers: Record<string, string>): Witness {
  const url = new URL(address);
  const reach = {
    hosts: [originRule(url.origin, headers)],
    secrets: [url.pathname, ...url.searchParams.values()],
    maxBytes: 4096,
  };
  let reached: number | undefined;
  return {
    name: "post seals to their webhook",
    reached: async () => reached,
    async add(seals, signal) {
      await exchange(
        { method: "POST", url, headers: { "Content-Type": "application/json" }, body: JSON.stringify({ seals }) },
        reach,
        signal,
      );
      reached = seals.at(-1)?.number;
    },
  };
}
