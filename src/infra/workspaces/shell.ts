import { relative, resolve } from "node:path";
import type { ShellEnvironment } from "../../domain/workspaces/events.ts";
import { ToolError } from "../../runtime/tools/contract.ts";
import type { CommandResult, Shell, WorkspaceSettings } from "../../runtime/workspaces/ports.ts";
import { HostLink } from "./host-link.ts";
import { isWithin, type LaunchPlan } from "./sandbox.ts";

type EventRef = Pick<ShellEnvironment, "directory" | "variables">;
type Job = ShellEnvironment["background"][number];

const ROOT: EventRef = { directory: ".", variables: {} };
const JOBS_MAX = 16;
/** Bash sets these itself. */
const VOLATILE = ["_", "PWD", "OLDPWD", "SHLVL"];

/** Each command is a bash of its own. What carries over is data, so it can be logged and made again elsewhere. */
export class LocalShell implements Shell {
  private place = ROOT;
  private jobs = new Map<number, Job>();
  private lastJob = 0;
  private current: HostLink | undefined;

  constructor(
    private readonly plan: (network: boolean) => LaunchPlan,
    private readonly network: WorkspaceSettings["network"],
  ) {}

  async run(command: string, timeoutMs: number, signal: AbortSignal): Promise<CommandResult> {
    const link = this.link();
    const limit = new AbortController();
    const stop = () => limit.abort();
    const timer = setTimeout(stop, timeoutMs);
    signal.addEventListener("abort", stop);
    const { exitCode, output, place } = await link.run(order(link.plan, this.place, command), limit.signal);
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
    if (place !== "" && !signal.aborted) this.place = placeIn(place, link.plan);
    return { exitCode, output };
  }

  runInNewShell(command: string, signal: AbortSignal): Promise<CommandResult> {
    return fromRoot(this.link(), command, signal);
  }

  setUp(script: string, signal: AbortSignal): Promise<CommandResult> {
    const link = new HostLink(this.plan(this.network !== false));
    return fromRoot(link, `set -e\n${script}`, signal).finally(() => link.close());
  }

  async start(command: string, restart: boolean): Promise<number> {
    if (this.jobs.size >= JOBS_MAX)
      throw new ToolError(`${JOBS_MAX} commands are running in the background. Stop one first.`);
    const job = this.lastJob + 1;
    await this.launch({ ...this.place, job, command, restart });
    return job;
  }

  describe() {
    return { ...this.place, background: [...this.jobs.values()] };
  }

  async restore({ directory, variables, background }: ShellEnvironment): Promise<void> {
    await this.close();
    this.place = { directory, variables };
    this.lastJob = Math.max(this.lastJob, ...background.map(({ job }) => job));
    for (const job of background) if (job.restart) await this.launch(job);
  }

  async close(): Promise<void> {
    const link = this.current;
    this.current = undefined;
    await link?.close();
  }

  private launch(job: Job): Promise<void> {
    const link = this.link();
    this.lastJob = Math.max(this.lastJob, job.job);
    this.jobs.set(job.job, job);
    const run = { ...order(link.plan, job, job.command), jobFiles: `${link.plan.variables.TMPDIR}/job-${job.job}` };
    return new Promise((started, failed) => {
      void link.run(run, undefined, started).then(({ output }) => {
        if (this.jobs.get(job.job) === job) this.jobs.delete(job.job);
        failed(new ToolError(output));
      });
    });
  }

  private link(): HostLink {
    if (!this.current?.alive) this.current = new HostLink(this.plan(this.network === true));
    return this.current;
  }
}

async function fromRoot(link: HostLink, command: string, signal: AbortSignal): Promise<CommandResult> {
  const { exitCode, output } = await link.run(order(link.plan, ROOT, command), signal);
  return { exitCode, output };
}

function order({ root, variables: base }: LaunchPlan, { directory, variables }: EventRef, command: string) {
  const set = Object.entries({ ...base, ...variables }).filter((entry): entry is [string, string] => entry[1] !== null);
  return { command, root, directory: resolve(root, directory), variables: Object.fromEntries(set) };
}

/** From the directory and the environment that a command's bash wrote as it ended. */
function placeIn(written: string, { root, variables: base }: LaunchPlan): EventRef {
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
