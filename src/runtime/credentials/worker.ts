import { awaitCredential } from "../../domain/credentials/feature.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { Attempt } from "../tools/executor.ts";
import type { RunFeature, WorkerFeature } from "../worker/feature.ts";
import type { TaskCredentials } from "./access.ts";
import { AttemptCredentials } from "./attempt.ts";

/** Gives tools their credentials, and makes a task wait for one that a tool or a model lacks. */
export function credentialsWorker(credentials: TaskCredentials, deployment: () => Deployment): WorkerFeature {
  const feature: RunFeature = {
    amendAttempt: (attempt) => withCredentials(attempt, credentials),
    async holdRequest(task, model) {
      const lack = await credentials.lackOf(task, deployment().models.get(model.name)?.credentials ?? []);
      return lack && awaitCredential(lack);
    },
  };
  return { joinRun: () => feature };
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
