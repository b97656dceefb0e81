import { LRUCache } from "lru-cache";
import { holdersOf } from "../../domain/credentials/credential.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import { type AccessDeps, accessFor, CREDENTIALS } from "./access.ts";
import type { CredentialLender } from "./ports.ts";
import type { Credential } from "./vault.ts";

const HOLDERS_AT_A_TIME = 10;

/**
 * The oldest holders come first, so that a newcomer does not change the tools of all. After each round that fails, the
 * next holders get their turn. A process logs each credential that it lists a server's tools with, once.
 */
export function credentialLender(deps: AccessDeps): CredentialLender {
  const { vault } = deps;
  const logged = new LRUCache<string, true>({ max: 1000 });
  const logUse = async (server: string, { holder, name, setAt }: Omit<Credential, "value">) => {
    const key = JSON.stringify([server, holder.ref, name, setAt]);
    if (logged.has(key)) return;
    const data = { level: holder.level, server };
    await vault.record(CREDENTIALS, holder, { type: "CredentialUsedForListing", data, content: { name } });
    logged.set(key, true);
  };
  const lacking: CredentialLender["lacking"] = new Map();
  const rounds = new Map<string, { offset: number; hasMore: boolean }>();
  return {
    lacking,
    async lend(server, names) {
      const last = rounds.get(server) ?? { offset: 0, hasMore: false };
      const next = last.hasMore ? last.offset + HOLDERS_AT_A_TIME : 0;
      const offset = lacking.has(server) ? next : last.offset;
      const pages = await Promise.all(names.map((name) => vault.holders(name, HOLDERS_AT_A_TIME, offset)));
      rounds.set(server, { offset, hasMore: pages.some(({ length }) => length > HOLDERS_AT_A_TIME) });
      const found = pages.flat();
      return [...new Map(found.map((holder) => [holder.ref, holder])).values()].map((holder) => {
        const { level, ref } = holder;
        const holders = holdersOf(
          level === "subject" ? { subjectRef: ref } : { subjectRef: null, keyRef: ref ?? undefined },
        );
        const beforeUse = (credential: Omit<Credential, "value">) => logUse(server, credential);
        return accessFor(deps, { holders, consenter: () => holder, beforeUse }, COMMAND_DEADLINE_MS);
      });
    },
  };
}
