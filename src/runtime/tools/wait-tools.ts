import {
  ASK_PERSON,
  askPerson,
  SLEEP,
  sleepFor,
  WAIT_FOR_SIGNAL,
  waitForSignal,
} from "../../domain/task/wait-tools.ts";
import { signalName } from "../task/caller.ts";
import { type Builtin, builtin } from "./builtin.ts";

export const WAIT_TOOLS: Record<string, Builtin> = {
  ask_person: builtin(ASK_PERSON, { inline: (input, { call }) => askPerson(call.id, input) }),
  sleep: builtin(SLEEP, { inline: (input, { call }) => sleepFor(call.id, input) }),
  wait_for_signal: builtin(WAIT_FOR_SIGNAL, {
    async inline(input, { call, task, log }) {
      const owner = await log.ownerOf(task);
      return waitForSignal(call.id, input, (name) => signalName(owner, name));
    },
  }),
};
