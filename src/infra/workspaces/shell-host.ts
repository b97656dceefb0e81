/**
 * A process of its own, inside the sandbox, that runs one task's commands. Since they share it, a command can reach a
 * server that another left running. It speaks JSON lines, imports nothing of ours, and ends them all when its input closes.
 */
import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, existsSync, openSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

export interface HostRequest {
  id: number;
  /** Without this, the request is to kill the command that has the id. */
  run?: { command: string; directory: string; root: string; variables: Record<string, string>; jobFiles?: string };
}

/** Of a long output, this much is kept of the beginning, and as much of the end. */
const KEPT_CHARS = 512 * 1024;
const STATE_MAX_CHARS = 256 * 1024;
const DRAIN_MS = 200;
const SCRIPT = `exec 2>&1 99>&3 3>&-; trap '{ printf "%s\\0" "$PWD"; command -p env -0; } >&99' EXIT; __command=$1; shift; eval "$__command"`;

const running = new Map<number, ChildProcess>();
const send = (message: object) => process.stdout.write(`${JSON.stringify(message)}\n`);

function kill(child: ChildProcess | undefined): void {
  try {
    if (child?.pid) process.kill(-child.pid, "SIGKILL");
  } catch {
    // Its whole group has ended.
  }
}

function run(
  id: number,
  { command, directory, root, variables: env, jobFiles }: NonNullable<HostRequest["run"]>,
): void {
  const cwd = existsSync(directory) ? directory : root;
  const log = jobFiles === undefined ? undefined : openSync(`${jobFiles}.log`, "w");
  const child =
    log === undefined
      ? spawn("bash", ["-c", SCRIPT, "bash", command], {
          cwd,
          env,
          detached: true,
          stdio: ["ignore", "pipe", "ignore", "pipe"],
        })
      : spawn("bash", ["-c", command], { cwd, env, detached: true, stdio: ["ignore", log, log] });
  running.set(id, child);
  if (log !== undefined) {
    closeSync(log);
    writeFileSync(`${jobFiles}.pid`, String(child.pid));
    send({ id, started: true });
  }
  let [head, tail, dropped, state] = [
    cwd === directory ? "" : "[The directory is gone, so this ran in the root.]\n",
    "",
    0,
    "",
  ];
  child.stdout?.setEncoding("utf8").on("data", (text: string) => {
    if (head.length < KEPT_CHARS) head += text;
    else {
      dropped += Math.max(0, tail.length + text.length - KEPT_CHARS);
      tail = (tail + text).slice(-KEPT_CHARS);
    }
  });
  (child.stdio[3] as typeof child.stdout)?.setEncoding("utf8").on("data", (text: string) => {
    if (state.length <= STATE_MAX_CHARS) state += text;
  });
  const finish = (exitCode: number | null) => {
    const output = `${head}${dropped > 0 ? `\n[${dropped} characters are left out.]\n` : ""}${tail}`;
    const isKept = state.length <= STATE_MAX_CHARS;
    const notice = isKept
      ? ""
      : "\n[The exported variables are too large, so they and the directory do not carry over.]";
    if (running.delete(id)) send({ id, exitCode, output: output + notice, state: isKept ? state : "" });
  };
  child.on("error", (error) => {
    head += `Cannot run bash: ${error.message}`;
    finish(127);
  });
  child.on("close", finish).on("exit", (exitCode) => {
    kill(child);
    setTimeout(finish, DRAIN_MS, exitCode);
  });
}

createInterface({ input: process.stdin })
  .on("line", (line) => {
    const request: HostRequest = JSON.parse(line);
    try {
      if (request.run) run(request.id, request.run);
      else kill(running.get(request.id));
    } catch (error) {
      send({ id: request.id, exitCode: 126, output: String(error), state: "" });
    }
  })
  .on("close", () => process.exit());

process.on("exit", () => running.forEach(kill));
