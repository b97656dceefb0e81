import { taskActor } from "../../domain/actor.ts";
import { sha256 } from "../../domain/digest.ts";
import { changeFollowUp, noSuchFollowUp } from "../../domain/ledger/follow-up.ts";
import { ADD_FOLLOW_UP, CHANGE_FOLLOW_UP, LIST_FOLLOW_UPS, timingOf } from "../../domain/ledger/tools.ts";
import { ownedLike } from "../../domain/log/owner.ts";
import { rootOf } from "../../domain/task/delegation/state.ts";
import { isoTime } from "../../domain/time.ts";
import type { Builtin } from "../tools/builtin.ts";
import { builtin, refusable } from "../tools/builtin.ts";
import type { IdentifiedFollowUp } from "./ledger.ts";

const idOf = (idempotencyKey: string) => sha256(JSON.stringify(["follow-up", idempotencyKey])).slice(0, 20);

function shown({ id, text, priority, dueAt, status }: IdentifiedFollowUp) {
  return { id, text, priority: priority.toLowerCase(), due: dueAt && isoTime(dueAt), status: status.toLowerCase() };
}

export const LEDGER_TOOLS: Record<string, Builtin> = {
  add_follow_up: builtin(ADD_FOLLOW_UP, {
    run: refusable(async (input, { idempotencyKey, context }, { task, call, ledger, reader }) => {
      const { agent, startedBy } = task;
      const chain = (await reader.require(rootOf(task))).origin?.chain ?? [];
      const { dueAt = null, priority = "NORMAL" } = timingOf(input, task, call.requestedAt);
      const id = idOf(idempotencyKey);
      const data = { agent, ...ownedLike(task), startedBy, addedBy: task.id, chain, dueAt, priority };
      await ledger.add(id, taskActor(task.id), { type: "FollowUpAdded", data, content: { text: input.text, context } });
      return { id, due: dueAt && isoTime(dueAt) };
    }),
    compensate: refusable(async (_input, { originalKey }, { task, ledger }) =>
      shown(await ledger.change(idOf(originalKey), taskActor(task.id), (item) => changeFollowUp(item, "cancel"))),
    ),
  }),
  list_follow_ups: builtin(LIST_FOLLOW_UPS, {
    run: async (_input, _context, { task, ledger }) => (await ledger.open(task)).map(shown),
  }),
  change_follow_up: builtin(CHANGE_FOLLOW_UP, {
    run: refusable(async (input, _context, { task, call, ledger }) => {
      const changed = await ledger.change(input.id, taskActor(task.id), (item) => {
        if (item.agent !== task.agent || item.subjectRef !== task.subjectRef) throw noSuchFollowUp(input.id);
        return changeFollowUp(item, input.cancel ? "cancel" : timingOf(input, task, call.requestedAt));
      });
      return shown(changed);
    }),
  }),
};
