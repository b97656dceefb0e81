import { jsonInReply } from "../../domain/agent/answers.ts";
import type { AgentDefinition, StageDefinition } from "../../domain/agent/definition.ts";
import { stageOf } from "../../domain/agent/stages.ts";
import { type CheckResult, outputIn, recordCheck, verificationRulesOf } from "../../domain/agent/verification.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { inexactNumberProblem, type Json, type JsonObject, sameJson, toJson } from "../../domain/core/json.ts";
import { type JsonLimits, sizeProblem } from "../../domain/core/json-size.ts";
import { singleLine, truncate } from "../../domain/core/text.ts";
import type { ScheduledAction } from "../../domain/task/policy.ts";
import type { Task } from "../../domain/task/task.ts";
import type { Clock } from "../core/clock.ts";
import { withDeadline } from "../core/deadline.ts";
import type { Log } from "../log/log.ts";
import { type CodeHost, PLAIN_HOST } from "../tools/code-host.ts";
import type { TaskContext, VerifyContext } from "../tools/contract.ts";
import { type Deployment, pinnedSchema, type Schema } from "../tools/deployment.ts";
import { contextOf } from "../tools/task-context.ts";
import { planJob } from "../worker/jobs.ts";
import type { ReportOutcome, UnitOfWork } from "../worker/unit-of-work.ts";
import { migratedFields } from "./deployment.ts";
import { historyOf } from "./history.ts";

const DEFAULT_TIMEOUT_MS = 10_000;
const PROBLEM_MAX_BYTES = 16 * 1024;

declare module "../worker/feature.ts" {
  interface RunFeature {
    /** The host in which the checks of the answer at the revision `reply` run. */
    checkHost?(task: Task, reply: number): CodeHost | undefined;
    /** Whether a check that has left the config fails the answer. Otherwise the task pauses until it is back. */
    toleratesMissingCode?: true;
  }
}

interface CheckDeps {
  log: Log;
  deployment: () => Deployment;
  limits: JsonLimits;
}

export function planCheck(unit: UnitOfWork, action: ScheduledAction, { log, deployment, limits }: CheckDeps): void {
  const { task, eventAt } = unit;
  const reply = task.model.step?.revision ?? -1;
  const text = String(outputIn(eventAt(reply))?.value ?? "");
  const toleratesMissingCode = unit.hooks("toleratesMissingCode").length > 0;
  const check = async (abort: AbortSignal, report: ReportOutcome) => {
    const context = await contextOf(log, task, eventAt(0));
    const [host = PLAIN_HOST] = unit.hooks("checkHost").flatMap((hostFor) => hostFor(task, reply) ?? []);
    const { agent } = historyOf(unit);
    const options = { task, agent, context, host, abort, limits, toleratesMissingCode, clock: log.clock };
    await host.perform({
      abort,
      work: () => checkAnswer(text, { ...options, deployment: deployment() }),
      isCutOff: () => abort.aborted,
      // After an upgrade the answer is checked again, by the new version's rules.
      record: (checked) => (now, moment) =>
        abort.aborted || now.agentVersion !== task.agentVersion ? [] : recordCheck(reply, checked)(now, moment),
      report,
    });
  };
  planJob(unit, action, check, { blocksTask: true });
}

interface CheckOptions {
  task: Task;
  agent: AgentDefinition;
  deployment: Deployment;
  context: TaskContext;
  host: CodeHost;
  toleratesMissingCode: boolean;
  clock: Clock;
  abort: AbortSignal;
  limits: JsonLimits;
}

/** Checks the schema, then runs each check in order, then chooses the next stage. It stops at the first failure. */
async function checkAnswer(
  text: string,
  { task, agent, deployment, context, host, abort, limits, toleratesMissingCode, clock }: CheckOptions,
): Promise<CheckResult> {
  const stage = stageOf(agent, task);
  const rules = verificationRulesOf(agent, task);
  const code = deployment.code.get(agent.name)?.answers.get(stage?.name ?? "");
  const hasOtherResult = !sameJson(rules?.result ?? null, code?.result?.json ?? null);
  let by = "schema";
  try {
    return await withDeadline(clock, code?.timeoutMs ?? DEFAULT_TIMEOUT_MS, abort, async (signal) => {
      const result = rules?.result
        ? await resultIn(text, pinnedSchema(rules.result, code?.result, deployment), limits)
        : undefined;
      const ask = <T>(work: (answer: Json, context: VerifyContext) => T) =>
        work(result === undefined ? text : structuredClone(result), {
          ...context,
          signal,
          state: stateFor(task, agent, deployment),
          ...host.context(signal),
        });
      for (const name of rules?.checks ?? []) {
        by = `check ${name}`;
        const check = code?.checks.get(name);
        if (!check && !toleratesMissingCode) throw new MismatchError(`The check ${name} is gone.`);
        const verdict = await ask(check ?? (() => "It is no longer in the config."));
        if (verdict !== true)
          throw new Error(typeof verdict === "string" && verdict ? verdict : "The check did not pass.");
      }
      by = "next";
      if (stage?.routed && !code?.next && !toleratesMissingCode)
        throw new MismatchError(`The next function of the stage "${stage.name}" is gone.`);
      const chosen = stage?.routed && code?.next ? await ask(code.next) : undefined;
      const next = stage ? nextStage(agent, stage, chosen, deployment) : null;
      return { result, reviewer: rules?.reviewer ?? null, next };
    });
  } catch (error) {
    const problem = truncate(messageOf(error), PROBLEM_MAX_BYTES);
    if (error instanceof MismatchError) return { mismatch: problem };
    // A check that was written for another result schema fails on this one, and no valid answer could satisfy it.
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
  if (!found)
    throw new Error(`The stage's next function gave ${singleLine(String(chosen), 80)}, which is not a stage.`);
  return found.name;
}
