import { createInterface, type Interface } from "node:readline/promises";
import { Writable } from "node:stream";

export function isInteractive(): boolean {
  return process.stdin.isTTY === true && process.stderr.isTTY === true;
}

/** Returns undefined when the person presses Ctrl-D. Ctrl-C ends the command, and leaves the task as it is. */
export function ask(question: string): Promise<string | undefined> {
  return answerOn(createInterface({ input: process.stdin, output: process.stderr }), question);
}

/** Asks a question without showing what is typed. */
export function askSecret(question: string): Promise<string | undefined> {
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const answer = answerOn(createInterface({ input: process.stdin, output, terminal: true }), "");
  process.stderr.write(question);
  return answer.finally(() => process.stderr.write("\n"));
}

function answerOn(lines: Interface, question: string): Promise<string | undefined> {
  lines.on("SIGINT", () => {
    lines.close();
    process.kill(process.pid, "SIGINT");
  });
  return new Promise<string | undefined>((resolve) => {
    lines.on("close", () => resolve(undefined));
    lines.question(question).then(resolve, () => resolve(undefined));
  }).finally(() => lines.close());
}
