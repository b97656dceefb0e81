import { misuse } from "../../domain/agent/builtin.ts";
import { PerdureError } from "../../domain/errors.ts";
import type { Json } from "../../domain/json.ts";
import { nameFor, ownedLike } from "../../domain/log/owner.ts";
import { deliveryStream, taskStream } from "../../domain/log/streams.ts";
import { PRIORITIES } from "../../domain/task/lifecycle/events.ts";
import type { Task } from "../../domain/task/task.ts";
import { runId } from "../../domain/trigger/policy.ts";
import type { Trigger } from "../../domain/trigger/state.ts";
import { withDeadline } from "../async/deadline.ts";
import { checkJsonText, checkName, type Limits } from "../limits.ts";
import type { Subject } from "../log/keyring.ts";
import { sharedName } from "../log/subjects.ts";
import { noSuchTask } from "../task/folding.ts";
import type { WebhookRequest } from "./contract.ts";
import { requireTrigger } from "./definitions.ts";
import type { Acceptance, Intake } from "./intake.ts";
import type { TriggerParts } from "./parts.ts";

const VERIFY_MS = 10_000;

/** Checks a request's signature, and stores it as a delivery. */
export async function receiveWebhook(
  parts: TriggerParts,
  intake: Intake,
  name: string,
  request: WebhookRequest,
): Promise<Acceptance | { reply: unknown }> {
  const deployed = parts.deployment().triggers.get(name);
  if (!deployed?.webhook)
    throw new PerdureError("NOT_FOUND", `There is no webhook ${JSON.stringify(name.slice(0, 80))}.`);
  const { verify, subjectFrom, threadFrom, priorityFrom, signal } = deployed.webhook;
  const verdict = await withDeadline(VERIFY_MS, undefined, () => verify(request));
  if (!verdict) throw new PerdureError("UNAUTHENTICATED", "The request did not pass verification.");
  if ("reply" in verdict) return verdict;
  if (!verdict.id) throw misuse("The request has no delivery id.");

  const payload = verdict.payload === undefined ? request.payload : replacement(verdict.payload, parts.limits);
  const event = textOf(verdict.event);
  checkName("The name of the event", event, parts.limits);
  const trigger = await requireTrigger(parts, name);
  const named = subjectFrom ? required("subjectFrom", subjectFrom(payload)) : deployed.subject;
  if (subjectFrom) checkName("The subject", named, parts.limits);
  const subject = named === null ? null : await parts.keyring.ensure(named);
  const target =
    signal && (await targetOf(parts, trigger, required("signal.taskFrom", signal.taskFrom(payload)), subject));
  const thread = textOf(threadFrom?.(payload));
  const wanted = textOf(priorityFrom?.(payload))?.toUpperCase();
  return intake.receive(name, trigger, {
    reason: "webhook",
    key: (await storedGitHubId(parts, name, request)) ?? String(verdict.id),
    actor: { id: `perdure:webhook:${name}` },
    ...(target ? ownedLike(target) : { subjectRef: subject?.ref ?? null }),
    payload,
    event,
    priority: PRIORITIES.find((each) => each === wanted),
    thread: thread && (await threadName(parts, name, subject, thread)),
    target: target?.id,
    signal: signal?.name,
  });
}

/** A log of format 1 knows GitHub's deliveries by their header, and GitHub may send one of those again. */
async function storedGitHubId({ log, deliveries }: TriggerParts, trigger: string, { headers }: WebhookRequest) {
  const key = headers["x-github-delivery"];
  if (!key) return undefined;
  const streamOf = (id: string) => deliveryStream(trigger, id);
  return (await deliveries.load(streamOf(await sharedName(log, streamOf, "delivery", "webhook", key)))) && key;
}

async function threadName({ log }: TriggerParts, trigger: string, subject: Subject | null, thread: string) {
  const firstRun = (name: string) => taskStream(runId(trigger, `${name} 0`));
  return subject ? nameFor(subject, "thread", thread) : sharedName(log, firstRun, "thread", thread);
}

function replacement(given: unknown, limits: Limits): Json {
  const text = JSON.stringify(given) ?? "null";
  checkJsonText("The payload", text, limits);
  return JSON.parse(text);
}

/** A sender reaches only tasks of the trigger's agent, and of the subject that it names. */
async function targetOf(
  { reader }: TriggerParts,
  { rules }: Trigger,
  id: string,
  subject: Subject | null,
): Promise<Task> {
  const task = await reader.find(id);
  if (task?.agent !== rules.agent || (subject && task.subjectRef !== subject.ref)) throw noSuchTask(id);
  return task;
}

function textOf(value: unknown): string | undefined {
  return (typeof value === "string" || typeof value === "number") && String(value).trim() !== ""
    ? String(value)
    : undefined;
}

function required(setting: string, value: unknown): string {
  const text = textOf(value);
  if (text === undefined) throw misuse(`The payload has no text or number where webhook.${setting} looks for one.`);
  return text;
}
