import { LRUCache } from "lru-cache";
import { holdersOf } from "../../domain/credentials/credential.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import { type AccessDeps, accessFor, CREDENTIALS } from "./access.ts";
import type { CredentialLender } from "./ports.ts";
import type { Credential } from "./vault.ts";

/** The oldest come first, so that a newcomer does not change the tools of all. The newest may be the only one that works. */
const HOLDERS_TRIED = 5;

/** A process logs each credential that it lists a server's tools with, once. */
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
  return {
    lacking: new Map(),
    async lend(server, names) {
      const found = (await Promise.all(names.map((name) => vault.holders(name, HOLDERS_TRIED)))).flat();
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
