import { CommanderError } from "commander";
import { messageOf } from "../domain/core/errors.ts";
import { errorCode } from "../infra/core/setup-error.ts";
import { printNotice } from "./core/output.ts";
import { createProgram } from "./program.ts";

const FAILURE = 1;
const WRONG_USAGE = 2;

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on("error", (error) => process.exit(errorCode(error) === "EPIPE" ? 0 : FAILURE));

try {
  await createProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : WRONG_USAGE;
  } else {
    printNotice(`error: ${messageOf(error)}`);
    process.exitCode = FAILURE;
  }
}

// A config or a tool may hold handles open, so the process is ended once its output has been written.
process.stdout.write("", () => process.stderr.write("", () => process.exit()));
