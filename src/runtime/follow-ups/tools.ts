import { taskActor } from "../../domain/core/actor.ts";
import { sha256 } from "../../domain/core/digest.ts";
import { isoTime } from "../../domain/core/time.ts";
import { changeFollowUp, noSuchFollowUp } from "../../domain/follow-ups/follow-up.ts";
import { ADD_FOLLOW_UP, CHANGE_FOLLOW_UP, LIST_FOLLOW_UPS, timingOf } from "../../domain/follow-ups/tools.ts";
import { ownershipOf } from "../../domain/log/owner.ts";
import { rootOf } from "../../domain/task/task.ts";
import { type Builtin, builtin, withToolErrors } from "../tools/builtin.ts";
import type { FollowUps, IdentifiedFollowUp } from "./follow-ups.ts";

const idOf = (idempotencyKey: string) => sha256(JSON.stringify(["follow-up", idempotencyKey])).slice(0, 20);

function shown({ id, text, priority, dueAt, status }: IdentifiedFollowUp) {
  return { id, text, priority: priority.toLowerCase(), due: dueAt && isoTime(dueAt), status: status.toLowerCase() };
}

export const FOLLOW_UP_TOOLS: Record<string, Builtin> = {
  add_follow_up: builtin(ADD_FOLLOW_UP, {
    run: withToolErrors(async (input, { idempotencyKey, context }, { task, call, followUps, reader }) => {
      const { agent, startedBy } = task;
      const chain = (await reader.find(rootOf(task)))?.origin?.chain ?? [];
      const { dueAt = null, priority = "NORMAL" } = timingOf(input, task, call.requestedAt);
      const id = idOf(idempotencyKey);
      const data = { agent, ...ownershipOf(task), startedBy, addedBy: task.id, chain, dueAt, priority };
      await followUps.add(id, taskActor(task.id), {
        type: "FollowUpAdded",
        data,
        content: { text: input.text, context },
      });
      return { id, due: dueAt && isoTime(dueAt) };
    }),
    compensate: withToolErrors(async (_input, { originalKey }, { task, followUps }) =>
      shown(await followUps.change(idOf(originalKey), taskActor(task.id), (item) => changeFollowUp(item, "cancel"))),
    ),
  }),
  list_follow_ups: builtin(LIST_FOLLOW_UPS, {
    run: async (_input, _context, { task, followUps }) => (await followUps.open(task)).map(shown),
  }),
  change_follow_up: builtin(CHANGE_FOLLOW_UP, {
    run: withToolErrors(async (input, _context, { task, call, followUps }) => {
      const changed = await followUps.change(input.id, taskActor(task.id), (item) => {
        if (item.agent !== task.agent || item.subjectRef !== task.subjectRef) throw noSuchFollowUp(input.id);
        return changeFollowUp(item, input.cancel ? "cancel" : timingOf(input, task, call.requestedAt));
      });
      return shown(changed);
    }),
  }),
};

declare module "../tools/builtin.ts" {
  interface CallScope {
    followUps: FollowUps;
  }
}
