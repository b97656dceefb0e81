import { awaitCredential } from "../../domain/credentials/feature.ts";
import type { Attempt } from "../tools/executor.ts";
import type { WorkerFeature } from "../worker/feature.ts";
import type { TaskCredentials } from "./access.ts";
import { AttemptCredentials } from "./attempt.ts";
import { AccountListing, type ListingDeps } from "./listing.ts";

/** Gives tools their credentials, lists the tools that come with those, and makes a task wait for one that it lacks. */
export function credentialsWorker(deps: ListingDeps): WorkerFeature {
  const { credentials, deployment } = deps;
  return {
    joinRun() {
      const listing = new AccountListing(deps);
      return {
        insteadOfAction: (unit, action) => listing.plan(unit, action),
        amendAttempt: (attempt) => withCredentials(attempt, credentials),
        async holdRequest(task, model) {
          const lack = await credentials.lackOf(task, deployment().models.get(model.name)?.credentials ?? []);
          return lack && awaitCredential(lack);
        },
      };
    },
  };
}

function withCredentials(attempt: Attempt, credentials: TaskCredentials): Attempt {
  const { tool } = attempt;
  const { run, compensate, reconcile } = tool;
  if (!run) return attempt;
  const own = new AttemptCredentials(credentials);
  return {
    ...attempt,
    scrub: () => own.scrub,
    tool: {
      ...tool,
      run: (input, context, given) => own.supply(context, given, (scope) => run(input, context, scope)),
      compensate:
        compensate &&
        ((input, context, given) => own.supply(context, given, (scope) => compensate(input, context, scope))),
      reconcile:
        reconcile &&
        ((input, context) => own.supply(context, attempt.scope, () => reconcile(input, context), "cannot wait")),
    },
  };
}
