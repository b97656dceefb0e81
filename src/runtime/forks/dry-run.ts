import { sendMessage } from "../../domain/agent/conversation.ts";
import { toolNamed } from "../../domain/agent/definition.ts";
import { reviewEvents } from "../../domain/agent/verification.ts";
import type { Json } from "../../domain/core/json.ts";
import { singleLine } from "../../domain/core/text.ts";
import type { Instant } from "../../domain/core/time.ts";
import { diverge, endRecording, supplyOutcome } from "../../domain/forks/commands.ts";
import { callKey } from "../../domain/forks/differences.ts";
import { callsLeft } from "../../domain/task/budget.ts";
import type { KnownOutcome } from "../../domain/task/call-attempts.ts";
import type { WrittenCall } from "../../domain/task/call-events.ts";
import { rawArgumentsOf, writtenCall } from "../../domain/task/call-payloads.ts";
import { type Call, isOpen } from "../../domain/task/calls.ts";
import type { NewTaskEvent } from "../../domain/task/events.ts";
import type { Fork } from "../../domain/task/fork.ts";
import { completeTask } from "../../domain/task/lifecycle.ts";
import type { Command } from "../../domain/task/task.ts";
import { WAIT_TOOL_NAMES } from "../../domain/task/wait-tools.ts";
import { historyOf } from "../agent/history.ts";
import type { AgentReader } from "../agent/reader.ts";
import type { History } from "../task/history.ts";
import { type DeployedTool, type Deployment, deployedTool } from "../tools/deployment.ts";
import type { RunFeature } from "../worker/feature.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { recordedArguments } from "./recorded-arguments.ts";
import { positionOf, type RecordedCall, type Recording, readRecording, recordedKey } from "./recording.ts";

interface DryRunDeps {
  reader: AgentReader;
  deployment: () => Deployment;
}

/** The effects of a dry run. Calls, messages, verdicts and the time are replayed from the parent, or simulated. */
export function dryRunEffects({ tools }: Fork, deps: DryRunDeps): RunFeature {
  return {
    handlers: { feed: (unit) => planFeeding(unit, deps), review: (unit) => planRecordedReview(unit, deps) },
    async supplyOutcome(unit, call) {
      const command = await dryRunOutcome(unit, call, deps);
      if (command) unit.apply(command);
      return command !== undefined;
    },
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
const SIMULATED_RESULT = "Done.";

/** The command that ends a call without running it. It is undefined if the call is harmless, and is to run. */
async function dryRunOutcome(unit: UnitOfWork, call: Call, deps: DryRunDeps): Promise<Command | undefined> {
  const { tools } = unit.task.fork as Fork;
  const { tool } = call;
  const written = writtenCall(call, unit.eventAt) ?? { name: "", arguments: "" };
  const pinned = toolNamed(historyOf(unit).agent, tool);
  const deployed = deployedTool(deps.deployment(), tool, pinned);
  const isRead = pinned?.effect === "read" && (deployed?.spec.effect ?? "read") === "read";
  const identical = (await recordingFor(unit)).calls.get(callKey(written)) ?? [];
  const match = matchAmong(identical, unit, call, isRead);

  const changesOnlyState = tool !== null && STATE_TOOL_NAMES.includes(tool) && deployed?.inline;
  if (changesOnlyState && (match || tools === "SIMULATED")) return undefined;
  const replayed = match && (await replayOutcome(match, unit, call, deps));
  if (replayed) return replayed;
  if (tools === "RECORDED") return diverge(call, whyNotRecorded(written, identical));
  if (tool === null) return undefined;
  // Nobody is asked to approve a dry run, so a read that needs approval is simulated too.
  const needsApproval = [pinned, deployed?.spec].some((spec) => spec?.approval || spec?.approvalCode);
  if (isRead && deployed && !needsApproval && !WAIT_TOOL_NAMES.includes(tool)) return undefined;
  return supplyOutcome(call.id, { how: "simulated" }, await simulatedOutcome(unit, call, tool, deployed));
}

/** The revision at which the parent's call that this one repeats got its outcome, unless that has been replayed. */
export async function recordedOutcomeOf(unit: UnitOfWork, call: Call): Promise<number | undefined> {
  const written = writtenCall(call, unit.eventAt);
  const identical = (written && (await recordingFor(unit)).calls.get(callKey(written))) || [];
  return matchAmong(identical, unit, call, false)?.call.outcomeRevision ?? undefined;
}

/** Picks the parent's call to replay. Each is used once, except that a read may get the last result again. */
function matchAmong(identical: RecordedCall[], unit: UnitOfWork, call: Call, isRead: boolean) {
  const ended = identical.filter((each) => !isOpen(each.call));
  const unused = ended.filter((each) => !wasReplayed(unit, each.call.id));
  return (
    unused.find((each) => each.call.id === call.id) ??
    unused.find((each) => each.call.finishedAt !== null && each.call.step > unit.task.inheritedSteps) ??
    (isRead ? ended.at(-1) : undefined)
  );
}

const wasReplayed = (unit: UnitOfWork, id: string): boolean =>
  historyOf(unit).replayed.has(id) ||
  unit.events.some((event) => event.type === "ToolCallReplayed" && event.data.source === id);

async function replayOutcome(match: RecordedCall, unit: UnitOfWork, call: Call, { reader }: DryRunDeps) {
  const { parent } = unit.task.fork as Fork;
  const { id: source, outcomeRevision: sourceRevision, tool } = match.call;
  // A tool that the fork lacks must not get the result that it gave the parent.
  if (!parent || (call.tool === null && tool !== null)) return undefined;
  const ending = await reader.endingOf(parent.id, match.call);
  if (!ending) return undefined;
  const given = await recordedArguments(reader, parent.id, match.call, call);
  const revisions = wasReplayed(unit, source) ? [] : match.snapshots;
  const events = await Promise.all(revisions.map((revision) => reader.eventAt(parent.id, revision)));
  return supplyOutcome(
    call.id,
    { how: "recorded", source, sourceRevision, ...given },
    ending.ok
      ? { kind: "succeeded", result: ending.value, attachments: ending.attachments }
      : failed(ending.prefix + ending.value),
    events.flatMap((event) =>
      event?.content ? [{ type: event.type, data: event.data, content: event.content } as NewTaskEvent] : [],
    ),
  );
}

function whyNotRecorded(written: WrittenCall, identical: RecordedCall[]): string {
  const what = `${singleLine(written.name, 80)} ${singleLine(written.arguments, 300)}`;
  if (identical.some(({ call }) => isOpen(call))) return `the parent had no result for ${what}.`;
  return `the parent never called ${what}${identical.length > 0 ? " so often" : ""}.`;
}

async function simulatedOutcome(
  { task, eventAt }: UnitOfWork,
  call: Call,
  tool: string,
  deployed?: DeployedTool,
): Promise<KnownOutcome> {
  const checked = await deployed?.validate(structuredClone(rawArgumentsOf(call, eventAt) ?? null));
  if (checked && "problem" in checked) return failed(`Invalid arguments: ${checked.problem}`);
  if (call.attempt === 0 && callsLeft(task.budget, tool) <= 0)
    return failed(`The limit of calls to ${tool} has been reached.`);
  return { kind: "succeeded", result: SIMULATED_RESULT };
}

const failed = (message: string): KnownOutcome => ({ kind: "failed", message });

/** Replays the parent's messages that are due at this point of the conversation. It returns true if there were any. */
async function feed(unit: UnitOfWork, { reader }: DryRunDeps): Promise<boolean> {
  const [answers, steps] = positionOf(unit.task);
  const { messages, parent } = await recordingFor(unit);
  const due = messages.filter(
    ({ revision, seenAt }) =>
      unit.task.conversation.keys[recordedKey(revision)] === undefined &&
      (seenAt[0] < answers || (seenAt[0] === answers && seenAt[1] <= steps)),
  );
  let fed = false;
  for (const { revision } of due) {
    const event = parent && (await reader.eventAt(parent.id, revision));
    if (event?.type !== "MessageReceived" || !event.content) continue;
    const { text, attachments } = event.content;
    unit.apply(sendMessage(text, recordedKey(revision), { delivered: event.data.delivered, attachments }));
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
  unit.apply(endRecording(false));
  unit.apply(completeTask());
  return undefined;
}

/** A reviewer has tools of its own, so a dry run replays the parent's verdicts. Once those run out, answers pass. */
async function planRecordedReview(unit: UnitOfWork, { reader }: DryRunDeps): Promise<void> {
  const { verdicts, parent } = await recordingFor(unit);
  const revision = verdicts[unit.task.verification.reviews];
  const event = parent && revision !== undefined ? await reader.eventAt(parent.id, revision) : undefined;
  const feedback = event?.type === "VerificationFailed" ? event.content?.message.replace(/^.*?: /, "") : undefined;
  const result: Json = feedback === undefined ? { approved: true } : { approved: false, feedback };
  unit.apply((task) => reviewEvents(task, { kind: "succeeded", result }));
}
