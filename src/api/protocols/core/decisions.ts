import type { Client } from "../../../client/methods.ts";
import { failedWith } from "../../../client/transport.ts";
import type { PendingApproval, Question, Task } from "../../../client/types.ts";
import { badInput } from "../../../domain/core/errors.ts";

/**
 * The protocols hand an id back with each answer. Ours name what was shown, so that a decision binds to that version, and
 * how far the task had been told, so that the next stream goes on from there.
 */
export const approvalId = ({ id, version }: PendingApproval, told: number) => `approval:${id}:${version}:${told}`;
export const questionId = ({ taskId, revision }: Question, told: number) => `question:${taskId}:${revision}:${told}`;

export interface Asked {
  kind: "approval" | "question";
  /** The call and its version, or the task and the revision of its question. */
  target: string;
  version: number;
  told: number;
}

export function askedBy(id: string): Asked {
  const [, kind, target, version, told] = /^(approval|question):([^:]+):(\d{1,9}):(\d{1,9})$/.exec(id) ?? [];
  if (!target) throw badInput(`${JSON.stringify(id.slice(0, 80))} is not the id of an approval or a question.`);
  return { kind: kind as Asked["kind"], target, version: Number(version), told: Number(told) };
}

export const decidable = ({ pendingApprovals }: Task): PendingApproval[] =>
  pendingApprovals.filter(({ actions }) => actions.includes("APPROVE"));

export const approvalPrompt = ({ tool, arguments: given, caution }: PendingApproval): string =>
  [`Approve ${tool} with ${JSON.stringify(given)}?`, caution].filter(Boolean).join(" ");

export interface Decision {
  approved: boolean;
  comment?: string | undefined;
  arguments?: object | undefined;
}

export function decide(client: Client, { target: id, version }: Asked, { approved, ...options }: Decision) {
  const call = { id, version };
  return approved ? client.approve(call, options) : client.deny(call, { comment: options.comment });
}

export function answer(client: Client, { target, version }: Asked, text: string) {
  return client.send(target, text, { questionRevision: version, idempotencyKey: `answer to ${version}` });
}

/**
 * Gives the reason if somebody else was first. That is no failure of the request, since a client repeats its answer until
 * it is taken. It is shown what has become of the task instead.
 */
export const unlessOvertaken = (answering: Promise<unknown>): Promise<string[]> =>
  answering.then(
    () => [],
    (error) => (failedWith(error, "CONFLICT") ? [error.message] : Promise.reject(error)),
  );
