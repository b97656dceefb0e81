import { asReviewer, jsonInReply } from "../../domain/agent/answers.ts";
import type { AgentDefinition, StageDefinition } from "../../domain/agent/definition.ts";
import { stageOf } from "../../domain/agent/stages.ts";
import {
  type CheckFinding,
  outputIn,
  pauseForMismatch,
  recordCheck,
  verificationRulesOf,
} from "../../domain/agent/verification.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { inexactNumberProblem, type Json, type JsonObject, sameJson, toJson } from "../../domain/core/json.ts";
import { type JsonLimits, sizeProblem } from "../../domain/core/json-size.ts";
import { abridge, brief } from "../../domain/core/text.ts";
import { requestReview } from "../../domain/delegation/commands.ts";
import { isDryRun } from "../../domain/task/fork.ts";
import type { Action } from "../../domain/task/policy.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { holdChecks } from "../../domain/workspaces/commands.ts";
import { withDeadline } from "../core/deadline.ts";
import { type Deployment, migratedFields, pinnedSchema, type Schema } from "../task/deployment.ts";
import { contextOf } from "../task/task-context.ts";
import type { TaskContext, VerifyContext, Workspace } from "../tools/contract.ts";
import { planChore } from "../worker/jobs.ts";
import type { RunParts } from "../worker/queue.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import type { Approval } from "../workspaces/session.ts";

const DEFAULT_TIMEOUT_MS = 10_000;
const PROBLEM_MAX_BYTES = 16 * 1024;

export function planCheck(unit: UnitOfWork, action: Action, deps: RunParts): void {
  const { task, history, eventAt, holder } = unit;
  const reply = task.model.step?.revision ?? -1;
  const text = String(outputIn(eventAt(reply))?.value ?? "");
  planChore(unit, action, deps.logger, async (abort, report) => {
    const context = await contextOf(deps.log, task, eventAt(0));
    const { workspace } = holder;
    // Kept apart from the finding, since a check may catch the error.
    let refused: string | undefined;
    const approval: Approval = {
      given: task.workspace?.checks === "allowed",
      refuse(problem) {
        refused = problem;
        return new Error(problem);
      },
    };
    const work = () =>
      checkAnswer(text, {
        task,
        agent: history.agent,
        deployment: deps.deployment(),
        context,
        workspace: workspace && ((signal) => workspace.handle(signal, approval)),
        abort,
        limits: deps.limits,
      });
    const record = (finding: CheckFinding): Command => {
      if (abort.aborted) return () => [];
      return refused === undefined ? recordCheck(reply, finding) : holdChecks(reply, refused);
    };
    if (!workspace) return report(record(await work()));
    await workspace.perform({ exclusive: true, effect: "idempotent" }, abort, work, {
      isCutOff: () => abort.aborted,
      record,
      report,
    });
  });
}

interface Examination {
  task: Task;
  agent: AgentDefinition;
  deployment: Deployment;
  context: TaskContext;
  workspace: ((signal: AbortSignal) => Workspace) | undefined;
  abort: AbortSignal;
  limits: JsonLimits;
}

/** The schema, then each check in order, then the choice of the next stage. The first that fails ends it. */
async function checkAnswer(
  text: string,
  { task, agent, deployment, context, workspace, abort, limits }: Examination,
): Promise<CheckFinding> {
  const stage = stageOf(agent, task);
  const rules = verificationRulesOf(agent, task);
  const code = deployment.code.get(agent.name)?.answers.get(stage?.name ?? "");
  const hasOtherResult = !sameJson(rules?.result ?? null, code?.result?.json ?? null);
  let by = "schema";
  try {
    return await withDeadline(code?.timeoutMs ?? DEFAULT_TIMEOUT_MS, abort, async (signal) => {
      const result = rules?.result
        ? await resultIn(text, pinnedSchema(rules.result, code?.result, deployment), limits)
        : undefined;
      const ask = <T>(work: (answer: Json, context: VerifyContext) => T) =>
        work(result === undefined ? text : structuredClone(result), {
          ...context,
          signal,
          state: stateFor(task, agent, deployment),
          ...(workspace && { workspace: workspace(signal) }),
        });
      for (const name of rules?.checks ?? []) {
        by = `check ${name}`;
        const check = code?.checks.get(name);
        if (!check && !isDryRun(task)) throw new MismatchError(`The check ${name} is gone.`);
        const verdict = await ask(check ?? (() => "It is no longer in the config."));
        if (verdict !== true)
          throw new Error(typeof verdict === "string" && verdict ? verdict : "The check did not pass.");
      }
      by = "next";
      if (stage?.routed && !code?.next && !isDryRun(task))
        throw new MismatchError(`The next function of the stage "${stage.name}" is gone.`);
      const chosen = stage?.routed && code?.next ? await ask(code.next) : undefined;
      const next = stage ? nextStage(agent, stage, chosen, deployment) : null;
      return { result, reviewer: rules?.reviewer ?? null, next };
    });
  } catch (error) {
    const problem = abridge(messageOf(error), PROBLEM_MAX_BYTES);
    if (error instanceof MismatchError) return { mismatch: problem };
    // Code that was written for another result trips over this one, and no answer to the task's own schema would help.
    if (hasOtherResult && error instanceof TypeError)
      return { mismatch: `The result has another schema, and ${by} failed on this task's: ${problem}.` };
    return { by, problem };
  }
}

/** The deployed code and the task's agent version do not fit together. */
class MismatchError extends Error {}

function stateFor(task: Task, agent: AgentDefinition, deployment: Deployment): JsonObject {
  try {
    return structuredClone(migratedFields(task, agent, deployment).fields);
  } catch (error) {
    throw new MismatchError(`A migration of its state fields failed: ${messageOf(error)}.`);
  }
}

async function resultIn(text: string, schema: Schema, limits: JsonLimits): Promise<Json> {
  const found = jsonInReply(text);
  if (!found) throw new Error(sizeProblem(text, limits) ?? "The reply is not JSON.");
  const { value, written } = found;
  const tooLarge = sizeProblem(written, limits) ?? inexactNumberProblem(written);
  if (tooLarge) throw new Error(tooLarge);
  const checked = await schema.validate(value);
  if ("problem" in checked) throw new Error(checked.problem);
  return toJson(checked.input);
}

function nextStage(
  { name: agent, stages }: AgentDefinition,
  stage: StageDefinition,
  chosen: unknown,
  { code }: Deployment,
): string | null {
  if (chosen === undefined || chosen === null) return stages[stages.indexOf(stage) + 1]?.name ?? null;
  const found = stages.find(({ name }) => name === chosen);
  if (!found && chosen && code.get(agent)?.answers.has(String(chosen))) {
    throw new MismatchError(
      `The stage "${stage.name}" leads to the new stage "${chosen}", which the task's agent version lacks.`,
    );
  }
  if (!found) throw new Error(`The stage's next function gave ${brief(String(chosen), 80)}, which is not a stage.`);
  return found.name;
}

const reviewers = new WeakMap<AgentDefinition, AgentDefinition>();

export async function planReview(unit: UnitOfWork, { deployment, versions }: RunParts): Promise<void> {
  const name = unit.task.verification.checked?.reviewer ?? "";
  const agent = deployment().agents.get(name);
  if (!agent) {
    unit.apply(pauseForMismatch(`Its reviewer, the agent ${name}, is gone.`));
    return;
  }
  const definition = reviewers.get(agent) ?? asReviewer(agent);
  reviewers.set(agent, definition);
  unit.apply(requestReview({ definition, version: await versions.register(definition) }));
}
