import { createInterface } from "node:readline/promises";

export function isInteractive(): boolean {
  return process.stdin.isTTY === true && process.stderr.isTTY === true;
}

/** Undefined when the person presses Ctrl-D. Ctrl-C ends the command, and leaves the task as it is. */
export function ask(question: string): Promise<string | undefined> {
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  lines.on("SIGINT", () => {
    lines.close();
    process.kill(process.pid, "SIGINT");
  });
  return new Promise<string | undefined>((resolve) => {
    lines.on("close", () => resolve(undefined));
    lines.question(question).then(resolve, () => resolve(undefined));
  }).finally(() => lines.close());
}
