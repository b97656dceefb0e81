import { authorshipEvents, CUT_OVER_STREAM, SEALS_STREAM } from "../../domain/audit/events.ts";
import type { EventRef } from "../../domain/log/envelope.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import { authenticator } from "../../domain/log/owner.ts";
import { SCHEDULER } from "../cluster/scheduler.ts";
import type { StoredEvent } from "../log/event-store.ts";
import { START } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import type { Signer } from "./ports.ts";

interface AuthorshipDeps {
  log: Log;
  signer: Signer;
}

const hasOwnMac = ({ keyring }: Log, { hash, mac }: StoredEvent): boolean =>
  mac === authenticator(keyring.deployment)(hash);

/**
 * Whether the log was begun without MACs and has had no cut-over. A MAC can be stripped and an event deleted, so the
 * signing key, which nobody can change without the master key, also says when that time is past.
 */
async function predatesMacs({ log, signer }: AuthorshipDeps): Promise<boolean> {
  if (await signer.requiresMacs()) return false;
  const [first] = await log.readAll(START, 1);
  return first !== undefined && first.mac === undefined && !(await log.has(CUT_OVER_STREAM));
}

/** Logs the cut-over if it is due. The sealer calls this first, so its next seal covers the cut-over and all before it. */
export async function cutOver(deps: AuthorshipDeps): Promise<void> {
  const { log, signer } = deps;
  if (await predatesMacs(deps)) {
    const event = { type: "MacsRequired", data: {}, content: null, at: log.clock.now(), actor: SCHEDULER };
    await log.appendFirst(authorshipEvents, CUT_OVER_STREAM, event);
  }
  await signer.requireMacs();
}

export const unauthored = (ref: EventRef): CorruptLogError =>
  new CorruptLogError(ref, "it has no MAC, so the event was not written with this deployment's keys");

/**
 * Gives a check that throws for an event which Perdure did not write, and says whether the event passes only as one from
 * before the cut-over. Positions can be rewritten, so the caller then makes sure that the cut-over's seal, or an earlier
 * one, covers it.
 */
export async function macCheck(deps: AuthorshipDeps): Promise<(stored: StoredEvent) => boolean> {
  const { log } = deps;
  const isOld = await predatesMacs(deps);
  const found = await log.unlessDamaged(() => log.find(CUT_OVER_STREAM, 0));
  const cutAt = found && hasOwnMac(log, found) ? found.position : START;
  return (stored) => {
    if (stored.mac !== undefined && !hasOwnMac(log, stored))
      throw new CorruptLogError(stored, "its MAC is wrong, so the event was not written with this deployment's keys");
    // A seal is signed.
    if (stored.mac !== undefined || isOld || stored.stream === SEALS_STREAM) return false;
    if (stored.position >= cutAt) throw unauthored(stored);
    return true;
  };
}
