import { badInput, notFound, PerdureError } from "../../domain/core/errors.ts";
import type { Json } from "../../domain/core/json.ts";
import { nameFor, ownershipOf } from "../../domain/log/owner.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { PRIORITIES } from "../../domain/task/events.ts";
import type { Task } from "../../domain/task/task.ts";
import { runId } from "../../domain/triggers/policy.ts";
import type { Trigger } from "../../domain/triggers/state.ts";
import { deliveryStream } from "../../domain/triggers/streams.ts";
import { withDeadline } from "../core/deadline.ts";
import { checkJsonText, checkName, type Limits } from "../core/limits.ts";
import type { Subject } from "../log/keyring.ts";
import { sharedName } from "../log/owners.ts";
import { noSuchTask } from "../task/folding.ts";
import type { WebhookRequest } from "./contract.ts";
import { requireTrigger } from "./definitions.ts";
import { type AllTriggers, depsNamed, type TriggerDeps } from "./dependencies.ts";
import { type AcceptedDelivery, Intake } from "./intake.ts";

const VERIFY_MS = 10_000;

/** Checks a request's signature, and stores it as a delivery. */
export async function receiveWebhook(
  all: AllTriggers,
  name: string,
  request: WebhookRequest,
): Promise<AcceptedDelivery | { reply: unknown }> {
  const deployed = all.deployment().triggers.get(name);
  if (!deployed?.webhook) throw notFound("webhook", name);
  const { verify, subjectFrom, threadFrom, priorityFrom, signal } = deployed.webhook;
  const verdict = await withDeadline(all.clock, VERIFY_MS, undefined, () => verify(request));
  if (!verdict) throw new PerdureError("UNAUTHENTICATED", "The request did not pass verification.");
  if ("reply" in verdict) return verdict;
  if (!verdict.id) throw badInput("The request has no delivery id.");

  const deps = await depsNamed(all, deployed.tenant);
  const payload = verdict.payload === undefined ? request.payload : replacement(verdict.payload, deps.limits);
  const event = textOf(verdict.event);
  checkName("The name of the event", event, deps.limits);
  const trigger = await requireTrigger(deps, name);
  const named = subjectFrom ? required("subjectFrom", subjectFrom(payload)) : deployed.subject;
  if (subjectFrom) checkName("The subject", named, deps.limits);
  const subject = named === null ? null : await deps.keyring.ensure(named);
  const target =
    signal && (await targetOf(deps, trigger, required("signal.taskFrom", signal.taskFrom(payload)), subject));
  const thread = textOf(threadFrom?.(payload));
  const wanted = textOf(priorityFrom?.(payload))?.toUpperCase();
  return new Intake(deps).receive(name, trigger, {
    reason: "webhook",
    key: (await storedGitHubId(deps, name, request)) ?? String(verdict.id),
    actor: { id: `perdure:webhook:${name}` },
    ...(target ? ownershipOf(target) : { subjectRef: subject?.ref ?? null }),
    payload,
    event,
    priority: PRIORITIES.find((each) => each === wanted),
    thread: thread && (await threadName(deps, name, subject, thread)),
    target: target?.id,
    signal: signal?.name,
  });
}

/** A log of format 1 knows GitHub's deliveries by their header, and GitHub may send one of those again. */
async function storedGitHubId({ log, deliveries }: TriggerDeps, trigger: string, { headers }: WebhookRequest) {
  const key = headers["x-github-delivery"];
  if (!key) return undefined;
  const streamOf = (id: string) => deliveryStream(trigger, id);
  return (await deliveries.load(streamOf(await sharedName(log, streamOf, "delivery", "webhook", key)))) && key;
}

async function threadName({ log }: TriggerDeps, trigger: string, subject: Subject | null, thread: string) {
  const firstRun = (name: string) => taskStream(runId(log.tenantRef, trigger, `${name} 0`));
  return subject ? nameFor(subject, "thread", thread) : sharedName(log, firstRun, "thread", thread);
}

function replacement(given: unknown, limits: Limits): Json {
  const text = JSON.stringify(given) ?? "null";
  checkJsonText("The payload", text, limits);
  return JSON.parse(text);
}

/** A sender reaches only tasks of the trigger's agent, and of the subject that it names. */
async function targetOf(
  { reader }: TriggerDeps,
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
  if (text === undefined) throw badInput(`The payload has no text or number where webhook.${setting} looks for one.`);
  return text;
}
