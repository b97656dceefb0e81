import { CommanderError } from "commander";
import { messageOf } from "../domain/core/errors.ts";
import { printNotice } from "./core/output.ts";
import { createProgram } from "./program.ts";

export const FAILURE = 1;
const WRONG_USAGE = 2;

/** Runs the command that the words after `perdure` name. A failure is printed, and sets `process.exitCode`. */
export async function runCommand(words: string[]): Promise<void> {
  try {
    await createProgram().parseAsync(words, { from: "user" });
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : WRONG_USAGE;
    } else {
      printNotice(`error: ${messageOf(error)}`);
      process.exitCode = FAILURE;
    }
  }
}
