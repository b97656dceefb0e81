import type { AgentDefinition, StageDefinition } from "../../domain/agent/definition.ts";
import { messageOf } from "../../domain/errors.ts";
import { inexactNumberProblem, type Json, type JsonObject, sameJson, toJson } from "../../domain/json.ts";
import { type JsonLimits, sizeProblem } from "../../domain/json-size.ts";
import { requestReview } from "../../domain/task/delegation/commands.ts";
import { isRehearsal } from "../../domain/task/fork/state.ts";
import type { Action } from "../../domain/task/policy.ts";
import { stageOf } from "../../domain/task/stages/state.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { asReviewer, jsonInReply } from "../../domain/task/verification/answers.ts";
import { type CheckFinding, pauseForMismatch, recordCheck } from "../../domain/task/verification/commands.ts";
import { outputIn, verificationRulesOf } from "../../domain/task/verification/state.ts";
import { holdChecks } from "../../domain/task/workspace/commands.ts";
import { abridge, brief } from "../../domain/text.ts";
import { withDeadline } from "../async/deadline.ts";
import { type Deployment, migratedFields, pinnedSchema, type Schema } from "../deployment.ts";
import { contextOf } from "../task/task-context.ts";
import type { TaskContext, VerifyContext, Workspace } from "../tools/contract.ts";
import type { Approval } from "../workspace/session.ts";
import { planChore } from "./chores.ts";
import type { RunParts } from "./parts.ts";
import type { Turn } from "./turn.ts";

const DEFAULT_TIMEOUT_MS = 10_000;
const PROBLEM_MAX_BYTES = 16 * 1024;

export function planCheck(turn: Turn, action: Action, parts: RunParts): void {
  const { task, history, eventAt, holder } = turn;
  const reply = task.model.step?.revision ?? -1;
  const text = String(outputIn(eventAt(reply))?.value ?? "");
  planChore(turn, action, parts.logger, async (abort, report) => {
    const context = await contextOf(parts.log, task, eventAt(0));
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
        deployment: parts.deployment(),
        context,
        workspace: workspace && ((signal) => workspace.handle(signal, approval)),
        abort,
        limits: parts.limits,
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
        if (!check && !isRehearsal(task)) throw new MismatchError(`The check ${name} is gone.`);
        const verdict = await ask(check ?? (() => "It is no longer in the config."));
        if (verdict !== true)
          throw new Error(typeof verdict === "string" && verdict ? verdict : "The check did not pass.");
      }
      by = "next";
      if (stage?.routed && !code?.next && !isRehearsal(task))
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

export async function planReview(turn: Turn, { deployment, versions }: RunParts): Promise<void> {
  const name = turn.task.verification.checked?.reviewer ?? "";
  const agent = deployment().agents.get(name);
  if (!agent) {
    turn.apply(pauseForMismatch(`Its reviewer, the agent ${name}, is gone.`));
    return;
  }
  const definition = reviewers.get(agent) ?? asReviewer(agent);
  reviewers.set(agent, definition);
  turn.apply(requestReview({ definition, version: await versions.register(definition) }));
}
