import { sendMessage } from "../../domain/agent/conversation.ts";
import { toolNamed } from "../../domain/agent/definition.ts";
import { reviewEvents } from "../../domain/agent/verification.ts";
import { singleLine } from "../../domain/core/text.ts";
import type { Instant } from "../../domain/core/time.ts";
import { diverge, endRecording, supplyOutcome } from "../../domain/forks/commands.ts";
import { callKey } from "../../domain/forks/differences.ts";
import { callsLeft } from "../../domain/task/budget.ts";
import type { KnownOutcome } from "../../domain/task/call-attempts.ts";
import { rawArgumentsOf, writtenCall } from "../../domain/task/call-payloads.ts";
import { type Call, isOpen } from "../../domain/task/calls.ts";
import type { NewTaskEvent } from "../../domain/task/events.ts";
import type { Fork } from "../../domain/task/fork.ts";
import { type AgentHistory, historyOf } from "../agent/history.ts";
import type { AgentReader } from "../agent/reader.ts";
import type { History } from "../task/history.ts";
import type { DeployedTool, Deployment } from "../tools/deployment.ts";
import type { RunFeature } from "../worker/feature.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { recordedArguments } from "./recorded-arguments.ts";
import { positionOf, type Recording, readRecording, recordedKey } from "./recording.ts";

interface DryRunDeps {
  reader: AgentReader;
  deployment: () => Deployment;
}

/**
 * The effects of a dry run. Calls, messages, verdicts and the time come from the parent's recording, or are simulated.
 */
export function dryRunEffects({ tools }: Fork, deps: DryRunDeps): RunFeature {
  return {
    handlers: { feed: (unit) => planFeeding(unit, deps), review: (unit) => planRecordedReview(unit, deps) },
    supplyOutcome: (unit, call) => supplyCall(unit, call, deps),
    requestTime: (unit) => recordedRequestTime(unit, deps),
    toleratesMissingCode: true,
    // Recorded calls are looked up and not validated, so the model should see the same schemas as its parent's did.
    ...(tools === "RECORDED" && { keepsToolSchemas: true }),
  };
}

const recordings = new WeakMap<History, Recording>();

async function recordingFor({ history, task }: UnitOfWork): Promise<Recording> {
  const recording = recordings.get(history) ?? (await readRecording(history.log, task.fork as Fork));
  recordings.set(history, recording);
  return recording;
}

/** These tools change only the task itself, which the next request shows, so a dry run really runs them. */
const STATE_TOOL_NAMES = ["update_plan", "update_facts", "update_state"];
/** These tools would wait for something that never comes in a dry run. */
const WAIT_TOOL_NAMES = ["ask_person", "sleep", "wait_for_signal"];
const SIMULATED_RESULT = "Done.";

/** Says whether the call has been seen to. If not, it changes nothing outside the task, and is to run. */
async function supplyCall(unit: UnitOfWork, call: Call, { reader, deployment }: DryRunDeps): Promise<boolean> {
  const { task, eventAt } = unit;
  const history = historyOf(unit);
  const { parent, tools } = task.fork as Fork;
  const written = writtenCall(call, eventAt) ?? { name: "", arguments: "" };
  const [pinned, deployed] = [toolNamed(history.agent, call.tool), deployment().tools.get(call.tool ?? "")];
  const isRead = pinned?.effect === "read" && (deployed?.spec.effect ?? "read") === "read";
  const taken = (id: string) =>
    history.replayed.has(id) ||
    unit.events.some((event) => event.type === "ToolCallReplayed" && event.data.source === id);

  const same = (await recordingFor(unit)).calls.get(callKey(written)) ?? [];
  const ended = same.filter((each) => !isOpen(each.call));
  const fresh = ended.filter(
    (each) =>
      !taken(each.call.id) &&
      (each.call.id === call.id || (each.call.finishedAt !== null && each.call.step > task.inheritedSteps)),
  );
  const match = fresh.find((each) => each.call.id === call.id) ?? fresh[0] ?? (isRead ? ended.at(-1) : undefined);
  if (STATE_TOOL_NAMES.includes(call.tool ?? "") && deployed?.inline && (match || tools === "SIMULATED")) return false;
  const ending =
    match && parent && (call.tool !== null || match.call.tool === null)
      ? await reader.endingOf(parent.id, match.call)
      : undefined;
  if (match && parent && ending) {
    const outcome: KnownOutcome = ending.ok
      ? { kind: "succeeded", result: ending.value }
      : { kind: "failed", message: ending.prefix + ending.value };
    const supply = { how: "recorded", source: match.call.id, sourceRevision: match.call.outcomeRevision } as const;
    unit.apply(
      supplyOutcome(
        call.id,
        { ...supply, ...(await recordedArguments(reader, parent.id, match.call, call)) },
        outcome,
        taken(match.call.id) ? [] : await snapshotsAt(reader, parent.id, match.snapshots),
      ),
    );
  } else if (tools === "RECORDED") {
    const what = `${singleLine(written.name, 80)} ${singleLine(written.arguments, 300)}`;
    unit.apply(
      diverge(
        call,
        same.length > ended.length
          ? `the parent had no result for ${what}.`
          : `the parent never called ${what}${same.length > 0 ? " so often" : ""}.`,
      ),
    );
  } else if (
    call.tool === null ||
    (isRead && deployed && !WAIT_TOOL_NAMES.includes(call.tool) && !needsApproval(history, call, deployed))
  )
    return false;
  else {
    const checked = await deployed?.validate(structuredClone(rawArgumentsOf(call, eventAt) ?? null));
    const isOverCap = call.attempt === 0 && callsLeft(task.budget, call.tool) <= 0;
    const problem =
      checked && "problem" in checked
        ? `Invalid arguments: ${checked.problem}`
        : isOverCap
          ? `The limit of calls to ${call.tool} has been reached.`
          : undefined;
    unit.apply(
      supplyOutcome(
        call.id,
        { how: "simulated" },
        problem ? { kind: "failed", message: problem } : { kind: "succeeded", result: SIMULATED_RESULT },
      ),
    );
  }
  return true;
}

/** Nobody is asked to approve a dry run, so a read that needs approval is simulated too. */
function needsApproval(history: AgentHistory, { tool }: Call, { spec }: DeployedTool): boolean {
  return [spec, toolNamed(history.agent, tool)].some((each) => each?.approval || each?.approvalCode);
}

async function snapshotsAt(reader: AgentReader, parent: string, revisions: number[]): Promise<NewTaskEvent[]> {
  const events = await Promise.all(revisions.map((revision) => reader.eventAt(parent, revision)));
  return events.flatMap((event) =>
    event?.content ? [{ type: event.type, data: event.data, content: event.content } as NewTaskEvent] : [],
  );
}

/** Replays the parent's messages that are due at this point of the conversation. It returns true if there were any. */
async function feed(unit: UnitOfWork, { reader }: DryRunDeps): Promise<boolean> {
  const [answers, steps] = positionOf(unit.task);
  const { messages } = await recordingFor(unit);
  const due = messages.filter(
    ({ revision, seenAt }) =>
      unit.task.conversation.keys[recordedKey(revision)] === undefined &&
      (seenAt[0] < answers || (seenAt[0] === answers && seenAt[1] <= steps)),
  );
  let fed = false;
  for (const { revision } of due) {
    const event = await reader.eventAt(unit.task.fork?.parent?.id ?? "", revision);
    if (event?.type !== "MessageReceived" || !event.content) continue;
    unit.apply(sendMessage(event.content.text, recordedKey(revision), event.data.delivered));
    fed = true;
  }
  return fed;
}

async function planFeeding(unit: UnitOfWork, deps: DryRunDeps): Promise<void> {
  if (!(await feed(unit, deps))) unit.apply(endRecording(Boolean((await recordingFor(unit)).parent?.lifecycle.ending)));
}

/** Gives the time that the next request is to show, or undefined if the recording ends here. */
async function recordedRequestTime(unit: UnitOfWork, deps: DryRunDeps): Promise<Instant | undefined> {
  const { parent, times } = await recordingFor(unit);
  const { model, fork } = unit.task;
  const fed = await feed(unit, deps);
  // An imported run can end after a tool result, with no final reply.
  const stopsShort =
    parent?.lifecycle.ending === "COMPLETED" && Boolean(parent.model.step?.calls) && model.steps >= parent.model.steps;
  if (!stopsShort || fed || fork?.tools !== "RECORDED")
    return times[model.steps] ?? times.at(-1) ?? fork?.parent?.at ?? unit.now;
  unit.apply((task, moment) => [
    ...endRecording(false)(task, moment),
    { type: "TaskCompleted", data: {}, content: null },
  ]);
  return undefined;
}

/** A reviewer has tools of its own, so a dry run replays the parent's verdicts. Once those run out, answers pass. */
async function planRecordedReview(unit: UnitOfWork, { reader }: DryRunDeps): Promise<void> {
  const revision = (await recordingFor(unit)).verdicts[unit.task.verification.reviews];
  const event = revision === undefined ? undefined : await reader.eventAt(unit.task.fork?.parent?.id ?? "", revision);
  const feedback = event?.type === "VerificationFailed" ? event.content?.message.replace(/^.*?: /, "") : undefined;
  unit.apply((task) =>
    reviewEvents(task, {
      kind: "succeeded",
      result: feedback === undefined ? { approved: true } : { approved: false, feedback },
    }),
  );
}
