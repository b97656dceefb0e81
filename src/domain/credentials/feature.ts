import { z } from "zod";
import { eventType, noContent } from "../log/event-type.ts";
import { isOpen } from "../task/calls.ts";
import type { EventOf, TaskEvent } from "../task/events.ts";
import type { Feature } from "../task/feature.ts";
import { endsTask } from "../task/lifecycle.ts";
import type { Command, Task } from "../task/task.ts";
import { credentialEvents, credentialText, LEVELS } from "./credential.ts";
import { needsTools } from "./listing.ts";

const taskEvents = {
  /** With no `call`, a model lacks the credential, or with `listing` an MCP server that has yet to list its tools. */
  CredentialAwaited: eventType(
    z.object({
      name: z.string(),
      call: z.string().nullable(),
      /** Set for a consent, which only one holder can give. */
      level: z.enum(LEVELS).optional(),
      listing: z.literal(true).optional(),
      /** The `setAt` of a value that is there, and that the server does not take. */
      refused: z.number().optional(),
    }),
    noContent,
    { says: ({ name }) => `The task began to wait for ${credentialText(name)}.`, logLevel: "warn" },
  ),
  CredentialWaitEnded: eventType(z.object({ name: z.string() }), noContent, {
    says: ({ name }) => `The task no longer waits for ${credentialText(name)}.`,
  }),
  /** Logged before the tool or model `by` first gets the value. `setAt` tells one value of a credential from the next. */
  CredentialUsed: eventType(
    z.object({ name: z.string(), level: z.enum(LEVELS), setAt: z.number(), by: z.string() }),
    noContent,
    { says: ({ name, level, by }) => `The ${by} used the ${level}'s credential ${name}.` },
  ),
};
type TaskEvents = typeof taskEvents;

export type CredentialWait = EventOf<"CredentialAwaited">["data"];
export type CredentialUse = EventOf<"CredentialUsed">["data"];

interface TaskCredentials {
  awaited: readonly CredentialWait[];
  hasWaited: boolean;
  /** The latest use of each credential by each tool and model. */
  used: readonly CredentialUse[];
}

declare module "../task/events.ts" {
  interface TaskEventTypes extends TaskEvents {}
}
declare module "../task/task.ts" {
  interface Task {
    credentials: TaskCredentials;
  }
}

const NONE: TaskCredentials = { awaited: [], hasWaited: false, used: [] };

export const credentialsFeature: Feature = {
  events: credentialEvents,
  taskEvents,
  initialState: () => ({ credentials: NONE }),
  evolve(task, event) {
    const { credentials: before, lifecycle } = task;
    if (before === NONE && event.type !== "CredentialAwaited" && event.type !== "CredentialUsed") return undefined;
    const awaited = evolveAwaited(task, event);
    const credentials = {
      awaited,
      hasWaited: before.hasWaited || awaited.length > 0,
      used: evolveUsed(before.used, event),
    };
    const hasOtherError = lifecycle.ending !== null || (lifecycle.paused && lifecycle.cause !== null);
    if (hasOtherError || awaited.length === before.awaited.length) return { credentials };
    const [first] = awaited;
    return { credentials, lifecycle: { ...lifecycle, error: first ? lackMessage(first) : null } };
  },
  holdsCall: ({ credentials }, call) => credentials.awaited.some((wait) => wait.call === call.id),
  amendSchedule({ credentials: { awaited } }, actions) {
    if (awaited.some(({ listing }) => listing)) return actions.filter((action) => !needsTools(action));
    return awaited.some(({ call }) => call === null) ? actions.filter(({ kind }) => kind !== "callModel") : actions;
  },
  waitsFor: { CREDENTIAL: (task) => awaitedNames(task).map(credentialText).join(" and ") },
  isDelayed: ({ credentials }) => credentials.awaited.length > 0,
};

function evolveAwaited({ credentials: { awaited }, calls }: Task, event: TaskEvent): TaskCredentials["awaited"] {
  if (event.type === "CredentialAwaited") return [...awaited, event.data];
  if (event.type === "CredentialWaitEnded") return awaited.filter(({ name }) => name !== event.data.name);
  // The config or the version may be another by now, so the task finds out again what it lacks.
  if (event.type === "TaskResumed" || event.type === "TaskForked" || event.type === "TaskUpgraded") return [];
  return awaited.filter(({ call }) =>
    call === null ? !endsTask(event) : calls.some((each) => each.id === call && isOpen(each)),
  );
}

function evolveUsed(used: TaskCredentials["used"], event: TaskEvent): TaskCredentials["used"] {
  // A fork logs its own uses, and still has its parent's values redacted.
  if (event.type === "TaskForked") return used.map((use) => ({ ...use, setAt: 0 }));
  if (event.type !== "CredentialUsed") return used;
  return [...used.filter(({ name, by }) => name !== event.data.name || by !== event.data.by), event.data];
}

export const awaitedNames = ({ credentials }: Task): string[] => [
  ...new Set(credentials.awaited.map(({ name }) => name)),
];

export function lackMessage({ name, refused }: Pick<CredentialWait, "name" | "refused">): string {
  return refused === undefined
    ? `It lacks ${credentialText(name)}, and goes on by itself once that is given.`
    : `It needs ${credentialText(name)} anew, since the server does not take the present one. Resume it to try that again.`;
}

/** Holds back a task's model requests, or with `listing` all that needs its tools. */
export const awaitCredential =
  (wait: Omit<CredentialWait, "call">): Command =>
  ({ credentials, lifecycle }) =>
    lifecycle.ending || credentials.awaited.some(({ name, call }) => name === wait.name && call === null)
      ? []
      : [{ type: "CredentialAwaited", data: { ...wait, call: null }, content: null }];

export const endCredentialWait =
  (name: string): Command =>
  (task) =>
    awaitedNames(task).includes(name) ? [{ type: "CredentialWaitEnded", data: { name }, content: null }] : [];

export const hasLoggedUse = ({ credentials }: Task, use: CredentialUse): boolean =>
  credentials.used.some(
    ({ name, by, level, setAt }) => name === use.name && by === use.by && level === use.level && setAt === use.setAt,
  );

export const recordUse =
  (use: CredentialUse): Command =>
  (task) =>
    hasLoggedUse(task, use) ? [] : [{ type: "CredentialUsed", data: use, content: null }];
