import type { BundleLine } from "../../domain/audit/bundle.ts";
import type { SigningKey } from "../../domain/audit/seal.ts";
import { isName, taskStream } from "../../domain/log/streams.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Log } from "../log/log.ts";
import { noSuchTask } from "../task/folding.ts";
import type { EvidenceDeps } from "./evidence.ts";
import { evidenceFor } from "./evidence.ts";
import { noFindings, noteArchiveFailure, type Verified } from "./findings.ts";
import { setAsideIfUnreadable } from "./set-aside.ts";
import type { Verifier } from "./verifier.ts";

/** What can be proved of one task. That takes the seals and agent versions, which are in no scope. */
export interface Proofs {
  verifyTask(id: string): Promise<Verified>;
  evidenceFor(task: Task): AsyncGenerator<BundleLine>;
  /** The public keys that evidence is checked with. The last is the one in use. */
  signingKeys(): Promise<SigningKey[]>;
}

/** Proves only the tasks that `log` has. `whole` reaches the whole log. */
export function proofsIn(log: Log, whole: EvidenceDeps & { verifier: Verifier }): Proofs {
  const requireInScope = async (id: string) => {
    if (log.scope && !(isName(id) && (await log.has(taskStream(id))))) throw noSuchTask(id);
  };
  return {
    async verifyTask(id) {
      try {
        await requireInScope(id);
      } catch (error) {
        const findings = noFindings();
        noteArchiveFailure(findings, error);
        return findings;
      }
      const found = await whole.verifier.task(id);
      for (const problem of found.problems) await setAsideIfUnreadable(whole.log, problem);
      return found;
    },
    async *evidenceFor(task) {
      await requireInScope(task.id);
      yield* evidenceFor(whole, task);
    },
    async signingKeys() {
      await whole.signer.current();
      return whole.signer.all();
    },
  };
}
