import { SAVE_TRIGGER_STATE, saveTriggerState } from "../../domain/triggers/saved-state.ts";
import { type Builtin, builtin } from "../tools/builtin.ts";

export const TRIGGER_TOOLS: Record<string, Builtin> = {
  save_trigger_state: builtin(SAVE_TRIGGER_STATE, { inline: saveTriggerState }),
};
