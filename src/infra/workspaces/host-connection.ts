import type { ChildProcess } from "node:child_process";
import { spawn } from "node:child_process";
import { z } from "zod";
import { parseJson } from "../../domain/core/json.ts";
import type { LaunchPlan } from "./sandbox.ts";
import type { HostRequest } from "./shell-host.ts";

const endSchema = z.object({ id: z.int(), exitCode: z.int().nullable(), output: z.string(), state: z.string() });
const messageSchema = z.union([endSchema, z.object({ id: z.int(), started: z.literal(true) })]);

type CommandEnd = z.infer<typeof endSchema>;

const LINE_MAX_CHARS = 16 * 1024 * 1024;
const CLOSE_TIMEOUT_MS = 1000;

/** The server's end of one shell host. Commands can tamper with the host, so what it says is checked like any input. */
export class HostConnection {
  alive = true;
  private readonly child: ChildProcess;
  private readonly closed: Promise<unknown>;
  private readonly pending = new Map<number, { end(end: CommandEnd): void; onStart?: () => void }>();
  private lastRequestId = 0;

  constructor(readonly plan: LaunchPlan) {
    // The host gets a process group of its own, so that a Ctrl-C reaches only the server, which then drains.
    this.child = spawn(plan.program, plan.args, { env: { PATH: process.env.PATH }, detached: true });
    let [unread, stderr] = ["", ""];
    this.child.stdout?.setEncoding("utf8").on("data", (text: string) => {
      const lines = text.split("\n");
      lines[0] = unread + lines[0];
      unread = lines.pop() ?? "";
      if (unread.length > LINE_MAX_CHARS) this.child.kill("SIGKILL");
      for (const line of lines) this.onLine(line);
    });
    const onStderr = (said: unknown) => {
      stderr = `${stderr}${said}`.slice(-1000);
    };
    this.child.stderr?.on("data", onStderr);
    this.child.on("error", onStderr).stdin?.on("error", () => {});
    this.closed = new Promise((resolve) => this.child.on("close", resolve)).then(() => {
      this.alive = false;
      for (const [id, { end }] of this.pending)
        end({ id, exitCode: null, output: `The shell ended. ${stderr}`.trim(), state: "" });
    });
  }

  /** Kills the command when the signal aborts, and gives what it had printed. */
  run(run: NonNullable<HostRequest["run"]>, signal?: AbortSignal, onStart?: () => void): Promise<CommandEnd> {
    signal?.throwIfAborted();
    const id = ++this.lastRequestId;
    const kill = () => this.send({ id });
    signal?.addEventListener("abort", kill);
    this.send({ id, run });
    return new Promise<CommandEnd>((end) => this.pending.set(id, { end, onStart })).finally(() => {
      this.pending.delete(id);
      signal?.removeEventListener("abort", kill);
    });
  }

  async close(): Promise<void> {
    this.child.stdin?.end();
    const force = setTimeout(() => this.child.kill("SIGKILL"), CLOSE_TIMEOUT_MS);
    await this.closed;
    clearTimeout(force);
  }

  private send(request: HostRequest): void {
    this.child.stdin?.write(`${JSON.stringify(request)}\n`);
  }

  private onLine(line: string): void {
    const message = messageSchema.safeParse(parseJson(line)).data;
    const waiting = message && this.pending.get(message.id);
    if (message && "output" in message) waiting?.end(message);
    else waiting?.onStart?.();
  }
}
