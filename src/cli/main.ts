import { errorCode } from "../infra/core/setup-error.ts";
import { FAILURE, runCommand } from "./run-command.ts";

// A reader that has seen enough, such as `head`, is no failure.
process.stdout.on("error", (error) => process.exit(errorCode(error) === "EPIPE" ? 0 : FAILURE));

await runCommand(process.argv.slice(2));

// A config or a tool may hold handles open, so the process is ended once its output has been written.
process.stdout.write("", () => process.stderr.write("", () => process.exit()));
