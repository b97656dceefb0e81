import { randomUUID } from "node:crypto";
import { workerActor } from "../../domain/core/actor.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { toJson } from "../../domain/core/json.ts";
import { singleLine } from "../../domain/core/text.ts";
import type { Call } from "../../domain/task/calls.ts";
import type { NewTaskEvent } from "../../domain/task/events.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import type { Effect } from "../../domain/task/tool-rules.ts";
import { recordOpening, recordWorkspaceFailure, withSnapshot } from "../../domain/workspaces/commands.ts";
import type { ShellEnvironment } from "../../domain/workspaces/events.ts";
import { protectedPaths, withMissing } from "../../domain/workspaces/left-out.ts";
import { openingNotes, type Snapshot, snapshotEvents } from "../../domain/workspaces/snapshot.ts";
import type { Clock } from "../core/clock.ts";
import { withDeadline } from "../core/deadline.ts";
import { KeyedLock } from "../core/keyed-lock.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import type { Log } from "../log/log.ts";
import type { CodeHost, CodeRun } from "../tools/code-host.ts";
import type { TaskContext } from "../tools/contract.ts";
import type { Folder, Folders, Workspace, WorkspaceHookContext, WorkspaceSettings } from "./ports.ts";
import { blobsOf, readSnapshot } from "./snapshots.ts";

export interface SessionDeps {
  id: string;
  log: Log;
  folders: Folders;
  clock: Clock;
}

/** How one piece of work uses the workspace. */
interface WorkspaceAccess {
  /** Whether it works on the files, and so must not run alongside other work that does. */
  exclusive: boolean;
  effect: Effect;
}

/** Whether a person has agreed to the work that a command is part of, and the error for when nobody has. */
export interface Approval {
  given: boolean;
  refuse(problem: string): Error;
}

const TO_WAIVE = "To let such commands run unasked, set tools.shell to { builtin: true, approval: false }.";

export function approvalOfCall({ tool, rule }: Call): Approval {
  const remedy = `Set approval on the tool ${tool}. ${TO_WAIVE}`;
  return { given: rule !== null, refuse: (problem) => new Error(`The command was not run: ${problem} ${remedy}`) };
}

const HOOK_APPROVAL: Approval = {
  given: false,
  refuse: (problem) => new Error(`A hook's command was not run: ${problem} ${TO_WAIVE}`),
};

/** A worker's session with one task's workspace, from claim to release. It keeps the log in step with the files. */
export class WorkspaceSession {
  private readonly lock = new KeyedLock();
  private snapshot: Snapshot | null = null;
  private holdsLeftOut = false;
  /** Whether a background command or a tool that reads may have changed something since the last snapshot. */
  isDirty = false;

  private constructor(
    readonly folder: Folder,
    private readonly settings: WorkspaceSettings,
    private readonly context: TaskContext,
    private readonly deps: SessionDeps,
  ) {}

  static async create(task: Task, settings: WorkspaceSettings, context: TaskContext, deps: SessionDeps) {
    const blobs = await blobsOf(deps.log, task, () => ({ at: deps.clock.now(), actor: workerActor(deps.id) }));
    return new WorkspaceSession(deps.folders.of(task.id, settings, blobs), settings, context, deps);
  }

  /** Whether a command here reaches beyond the folder, and the config has not said that it may do so unasked. */
  private get needsApproval(): boolean {
    const { network, shellApproval } = this.settings;
    return (!this.folder.isSandboxed || network === true) && shellApproval !== "waived";
  }

  hostFor(access: WorkspaceAccess, approval: Approval): CodeHost {
    return {
      context: (signal) => ({ workspace: this.handle(signal, approval) }),
      perform: (run) => this.perform(access, run),
    };
  }

  /** The workspace as users' code sees it. A command may run the model's files, so unconfined it needs approval. */
  private handle(signal: AbortSignal, approval: Approval): Workspace {
    const run = async (command: string) => {
      if (approval.given || !this.needsApproval) return this.folder.shell.runInNewShell(command, signal);
      const where = this.folder.isSandboxed ? "with the host's network" : "without a sandbox";
      throw approval.refuse(`"${singleLine(command, 200)}" would run ${where}, on files that the model can write.`);
    };
    return { path: this.folder.path, run };
  }

  /** Makes sure that the files are as the log has them, and returns the command that records the opening. */
  async open(task: Task, abort: AbortSignal): Promise<Command> {
    const { id, workspace } = task;
    const { folder, settings, deps } = this;
    const logged = workspace?.snapshot ? await readSnapshot(deps.log, id, workspace.snapshot.revision) : null;
    const marker = await folder.marker();
    // What a call in doubt left behind is real, so it is kept and reported. Any other unlogged change is thrown away.
    const kept =
      logged !== null && (marker?.snapshot === logged.id || (marker?.base === logged.id && !marker.revertible));
    this.snapshot = logged;
    this.holdsLeftOut = marker?.leftOut ?? Boolean(logged?.skipped);
    const isNew = !kept && (marker === undefined || logged === null);
    const environment = logged && this.resumable(logged.environment);
    await withDeadline(this.deps.clock, settings.timeoutMs, abort, async (signal) => {
      if (!kept) await this.build(isNew, signal);
      if (!logged || !environment) return;
      await folder.shell.restore(settings.isolated ? { ...environment, background: [] } : environment);
      const isOurs = kept && marker?.process === deps.id;
      if (!isOurs && logged.custom !== null)
        await settings.restore?.(structuredClone(logged.custom), this.hookContext(signal));
    });
    const snapshot = await this.capture(false, abort, kept ? "kept" : "rebuilt");
    const isNewlyMissing = (path: string) => logged?.leftOut.some((file) => file.path === path && !file.missing);
    const missing = this.snapshot?.leftOut.filter((file) => file.missing && isNewlyMissing(file.path)) ?? [];
    const notes = settings.isolated ? [] : openingNotes(environment, isNew, missing);
    const built = logged ? "rebuilt" : "created";
    return recordOpening(deps.id, kept ? "kept" : built, [...snapshot, ...notes]);
  }

  /** Does the work, and reports its outcome together with the files that it leaves. Reports come in the snapshots' order. */
  private async perform<T>(
    { exclusive, effect }: WorkspaceAccess,
    { abort, work, ...settle }: CodeRun<T>,
  ): Promise<void> {
    const revertible = exclusive && effect === "idempotent";
    const worker = this.deps.id;
    const finish = async (outcome: T) => {
      const command = settle.record(outcome);
      if (effect === "read" || (abort.aborted && settle.isCutOff(outcome))) return settle.report(command);
      try {
        if (revertible && settle.isCutOff(outcome)) await this.revert();
        const snapshot = await retryWhileUnavailable(this.deps.clock, abort, () => this.capture(revertible, abort));
        settle.report(withSnapshot(worker, snapshot, command, revertible));
      } catch (error) {
        // With no outcome recorded, a revertible call is run again by the next claim, on the files of the last
        // snapshot.
        if (!revertible) settle.report(command);
        if (!abort.aborted) settle.report(recordWorkspaceFailure(worker, messageOf(error)));
      }
    };
    if (!exclusive) {
      const outcome = await work();
      // A tool that only reads the world may still save what it has read in the folder.
      if (effect === "read") this.isDirty = true;
      return effect === "read" ? finish(outcome) : this.lock.run("", () => finish(outcome));
    }
    await this.lock.run("", async () => {
      // If the marker cannot be written, the capture will fail too, and that failure is reported.
      if (effect !== "read") await this.setMarker(null, revertible).catch(() => {});
      await finish(await work());
    });
  }

  /** Takes the last snapshot before the task waits or ends. */
  async settle(abort: AbortSignal, report: (command: Command) => void): Promise<void> {
    await this.perform(
      { exclusive: false, effect: "irreversible" },
      {
        abort,
        work: async () => {},
        isCutOff: () => true,
        record: () => () => [],
        report: (command) => {
          this.isDirty = false;
          report(command);
        },
      },
    );
  }

  close(): Promise<void> {
    return this.folder.shell.close();
  }

  /** The setup script sees only what `from` supplied. A folder has no marker until the script has succeeded in it. */
  private async build(isNew: boolean, signal: AbortSignal): Promise<void> {
    const { folder, snapshot, settings } = this;
    if (isNew) {
      await folder.create(Boolean(snapshot?.skipped));
      const setup = snapshot ? snapshot.environment.setup : settings.setup;
      const { exitCode, output } = setup ? await folder.shell.setUp(setup, signal) : { exitCode: 0, output: "" };
      if (exitCode !== 0) throw new Error(`The setup script ended with exit code ${exitCode}: ${output.slice(-1000)}`);
    }
    await this.setMarker(null, true);
    // The script exists to rebuild what snapshots leave out. Whatever else it touched goes back to how it was.
    if (snapshot) await folder.restore(snapshot.files, protectedPaths(snapshot));
  }

  /** A command was approved for the files as they were then, so one that needed approval is not restarted. */
  private resumable(environment: ShellEnvironment): ShellEnvironment {
    if (!this.needsApproval) return environment;
    return { ...environment, background: environment.background.map((job) => ({ ...job, restart: false })) };
  }

  private async revert(): Promise<void> {
    if (!this.snapshot) return;
    await this.close();
    await this.folder.restore(this.snapshot.files, protectedPaths(this.snapshot));
    await this.folder.shell.restore(this.resumable(this.snapshot.environment));
  }

  private async capture(revertible: boolean, abort: AbortSignal, opened?: "kept" | "rebuilt"): Promise<NewTaskEvent[]> {
    const { folder, settings, snapshot: before } = this;
    const custom = await withDeadline(this.deps.clock, settings.timeoutMs, abort, (signal) =>
      settings.snapshot?.(this.hookContext(signal)),
    );
    const { branch, ...scan } = await folder.capture(before?.files ?? new Map());
    this.holdsLeftOut = scan.skipped > 0;
    const omissions = withMissing(scan, before, opened === "rebuilt");
    const setup = before ? before.environment.setup : (settings.setup ?? null);
    const environment = { ...folder.shell.describe(), branch, setup };
    const after = { id: randomUUID().slice(-12), files: scan.files, ...omissions, environment, custom: toJson(custom) };
    const events = snapshotEvents(before, after, opened === "kept");
    const latest = events.length > 0 ? after : before;
    await this.setMarker(latest?.id ?? null, revertible);
    this.snapshot = latest;
    this.isDirty = environment.background.length > 0;
    return events;
  }

  private setMarker(snapshot: string | null, revertible: boolean): Promise<void> {
    return this.folder.setMarker({
      process: this.deps.id,
      snapshot,
      base: this.snapshot?.id ?? null,
      revertible,
      leftOut: this.holdsLeftOut,
    });
  }

  private hookContext(signal: AbortSignal): WorkspaceHookContext {
    return { ...this.context, workspace: this.handle(signal, HOOK_APPROVAL), signal };
  }
}
