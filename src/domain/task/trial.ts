import { PerdureError } from "../core/errors.ts";
import type { Command, Moment, Task } from "./task.ts";

export interface Trial {
  changes: boolean;
  refusal: string | null;
}

/** What a command would do to the task. Nothing is stored. */
export function trialOf(command: Command, task: Task, moment: Moment): Trial {
  try {
    return { changes: command(task, moment).length > 0, refusal: null };
  } catch (error) {
    if (error instanceof PerdureError) return { changes: false, refusal: error.message };
    throw error;
  }
}
