/** An end user's services hold nothing of others. These refusals only say so more plainly than an empty answer would. */
import { PerdureError } from "../../domain/core/errors.ts";
import type { Principal } from "./auth.ts";

/** The subject that a request is about. An end user's is always their own. */
export function ownSubject<Named extends string | null>({ subject }: Principal, named: Named): string | Named {
  if (subject !== undefined && (named ?? subject) !== subject)
    throw new PerdureError("FORBIDDEN", "This token may act only for its own subject.");
  return subject ?? named;
}

export function requireOwnAgent({ agents }: Principal, agent: string): void {
  if (agents && !agents.includes(agent))
    throw new PerdureError("FORBIDDEN", `This token may use only these agents: ${agents.join(", ")}.`);
}
