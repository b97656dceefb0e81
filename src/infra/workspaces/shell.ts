import { relative, resolve } from "node:path";
import type { ShellEnvironment } from "../../domain/workspaces/events.ts";
import { ToolError } from "../../runtime/tools/contract.ts";
import type { CommandResult, Shell, WorkspaceSettings } from "../../runtime/workspaces/ports.ts";
import { HostConnection } from "./host-connection.ts";
import { isWithin, type LaunchPlan } from "./sandbox.ts";

type ShellState = Pick<ShellEnvironment, "directory" | "variables">;
type Job = ShellEnvironment["background"][number];

const ROOT: ShellState = { directory: ".", variables: {} };
const JOBS_MAX = 16;
/** Bash sets these itself. */
const VOLATILE = ["_", "PWD", "OLDPWD", "SHLVL"];

/** Each command is a bash of its own. What carries over is data, so it can be logged and made again elsewhere. */
export class LocalShell implements Shell {
  private state = ROOT;
  private jobs = new Map<number, Job>();
  private lastJob = 0;
  private current: HostConnection | undefined;

  constructor(
    private readonly plan: (network: boolean) => LaunchPlan,
    private readonly network: WorkspaceSettings["network"],
  ) {}

  async run(command: string, timeoutMs: number, signal: AbortSignal): Promise<CommandResult> {
    const host = this.host();
    const limit = new AbortController();
    const stop = () => limit.abort();
    const timer = setTimeout(stop, timeoutMs);
    signal.addEventListener("abort", stop);
    const { exitCode, output, state } = await host.run(request(host.plan, this.state, command), limit.signal);
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
    if (state !== "" && !signal.aborted) this.state = shellStateIn(state, host.plan);
    return { exitCode, output };
  }

  runInNewShell(command: string, signal: AbortSignal): Promise<CommandResult> {
    return fromRoot(this.host(), command, signal);
  }

  setUp(script: string, signal: AbortSignal): Promise<CommandResult> {
    const host = new HostConnection(this.plan(this.network !== false));
    return fromRoot(host, `set -e\n${script}`, signal).finally(() => host.close());
  }

  async start(command: string, restart: boolean): Promise<number> {
    if (this.jobs.size >= JOBS_MAX)
      throw new ToolError(`${JOBS_MAX} commands are running in the background. Stop one first.`);
    const job = this.lastJob + 1;
    await this.launch({ ...this.state, job, command, restart });
    return job;
  }

  describe() {
    return { ...this.state, background: [...this.jobs.values()] };
  }

  async restore({ directory, variables, background }: ShellEnvironment): Promise<void> {
    await this.close();
    this.state = { directory, variables };
    this.lastJob = Math.max(this.lastJob, ...background.map(({ job }) => job));
    for (const job of background) if (job.restart) await this.launch(job);
  }

  async close(): Promise<void> {
    const host = this.current;
    this.current = undefined;
    await host?.close();
  }

  private launch(job: Job): Promise<void> {
    const host = this.host();
    this.lastJob = Math.max(this.lastJob, job.job);
    this.jobs.set(job.job, job);
    const run = { ...request(host.plan, job, job.command), jobFiles: `${host.plan.variables.TMPDIR}/job-${job.job}` };
    return new Promise((started, failed) => {
      void host.run(run, undefined, started).then(({ output }) => {
        if (this.jobs.get(job.job) === job) this.jobs.delete(job.job);
        failed(new ToolError(output));
      });
    });
  }

  private host(): HostConnection {
    if (!this.current?.alive) this.current = new HostConnection(this.plan(this.network === true));
    return this.current;
  }
}

async function fromRoot(host: HostConnection, command: string, signal: AbortSignal): Promise<CommandResult> {
  const { exitCode, output } = await host.run(request(host.plan, ROOT, command), signal);
  return { exitCode, output };
}

function request({ root, variables: base }: LaunchPlan, { directory, variables }: ShellState, command: string) {
  const set = Object.entries({ ...base, ...variables }).filter((entry): entry is [string, string] => entry[1] !== null);
  return { command, root, directory: resolve(root, directory), variables: Object.fromEntries(set) };
}

/** Parses the directory and the environment that a command's bash wrote as it ended. */
function shellStateIn(written: string, { root, variables: base }: LaunchPlan): ShellState {
  const [directory = root, ...pairs] = written.split("\0").filter(Boolean);
  const now = new Map(pairs.map((pair) => [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)]));
  const names = [...new Set([...Object.keys(base), ...now.keys()])].filter(
    (name) => !VOLATILE.includes(name) && now.get(name) !== base[name],
  );
  return {
    directory: isWithin(root, directory) ? relative(root, directory) || "." : directory,
    variables: Object.fromEntries(names.sort().map((name) => [name, now.get(name) ?? null])),
  };
}
