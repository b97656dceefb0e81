import {
  type AccountTools,
  covers,
  noLaxerThan,
  recordToolList,
  type ToolList,
} from "../../domain/agent/account-tools.ts";
import { toolNamed } from "../../domain/agent/definition.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { sameJson } from "../../domain/core/json.ts";
import { awaitCredential } from "../../domain/credentials/feature.ts";
import { needsTools, recordListingFailure } from "../../domain/credentials/listing.ts";
import { isDryRun } from "../../domain/task/fork.ts";
import { pauseIfActive } from "../../domain/task/lifecycle.ts";
import type { ScheduledAction } from "../../domain/task/policy.ts";
import { type Command, decide, type Task } from "../../domain/task/task.ts";
import { historyOf } from "../agent/history.ts";
import type { TaskReader } from "../task/reader.ts";
import { planJob } from "../worker/jobs.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { MissingCredentialError } from "./access.ts";
import { type AskDeps, askForTools, listerOf } from "./ask-for-tools.ts";

export type ListingDeps = AskDeps & { reader: TaskReader };

/** Gives the command that records how it went. */
type Listing = (abort: AbortSignal) => Promise<Command>;

const LISTING_TIMEOUT_MS = 60_000;
/** The task can go on with the list that it has. */
const REFRESH_TIMEOUT_MS = 10_000;
const NOTHING: Command = () => [];

/** For one run of a task, asks MCP servers for the tools of the task's own accounts. */
export class AccountListing {
  /** By the server, the task's revision when this run last asked it. */
  private readonly askedAt = new Map<string, number>();
  private ofParent: ToolList[] | undefined;

  constructor(private readonly deps: ListingDeps) {}

  /** Returns true if the action has to wait for listings, which are then arranged for. */
  plan(unit: UnitOfWork, action: ScheduledAction): boolean {
    const { task } = unit;
    const { accountTools } = historyOf(unit).agent;
    if (!accountTools || !needsTools(action) || task.lifecycle.ending) return false;
    // A workflow is about to move to the deployed version, which may have dropped a server.
    const kept = task.workflow ? this.deps.deployment().agents.get(task.agent)?.accountTools : accountTools;
    const wanted = accountTools.filter(({ server }) => kept?.some((each) => each.server === server));
    // The history has a list only once that is stored, so the action then waits for the next unit of work.
    const isUnstored = unit.events.some(({ type }) => type === "ToolsListed");
    const listings = isUnstored ? [] : wanted.flatMap((each) => this.listingDue(unit, action, each) ?? []);
    if (!isUnstored && listings.length === 0) return false;
    planJob(
      unit,
      action,
      async (abort, report) => report(inTurn(await Promise.all(listings.map((list) => list(abort))))),
      {
        blocksTask: true,
      },
    );
    return true;
  }

  private listingDue(unit: UnitOfWork, { kind }: ScheduledAction, wanted: AccountTools): Listing | undefined {
    const { task } = unit;
    const { agent, toolLists } = historyOf(unit);
    const list = toolLists.find(({ data }) => data.server === wanted.server);
    if (isDryRun(task)) return this.replayDue(task, wanted, list);
    // Another version may have other rules. Only an upgrade may make them laxer, and a workflow has none.
    if (!list || !covers(list, wanted) || list.data.agentVersion !== task.agentVersion)
      return (abort) => this.list(task, wanted, task.workflow ? list : undefined, abort);
    if (kind === "runCall") return undefined;
    const askedAt = this.askedAt.get(wanted.server);
    const hasFailed = task.calls.some(
      ({ status, tool, outcomeRevision }) =>
        status === "FAILED" &&
        (outcomeRevision ?? 0) > Math.max(list.revision, askedAt ?? 0) &&
        toolNamed(agent, tool)?.origin?.server === wanted.server,
    );
    const isDue = askedAt === undefined || (hasFailed && kind === "callModel");
    return isDue ? (abort) => this.refresh(task, wanted, list, hasFailed, abort) : undefined;
  }

  private async list(task: Task, wanted: AccountTools, binding: ToolList | undefined, abort: AbortSignal) {
    try {
      const listed = await askForTools(this.deps, task, wanted, { timeoutMs: LISTING_TIMEOUT_MS, abort });
      this.askedAt.set(wanted.server, task.revision);
      return recordToolList(task, wanted, noLaxerThan(binding, listed));
    } catch (error) {
      if (abort.aborted) return NOTHING;
      const message = `The tools of the MCP server ${wanted.server} are not known. ${messageOf(error)}`;
      // Whoever started a dry run is waiting for its end.
      if (isDryRun(task)) return pauseIfActive("config", message);
      if (error instanceof MissingCredentialError) return awaitCredential({ ...error.lack, listing: true });
      return recordListingFailure(wanted.server, message);
    }
  }

  /** A call may have failed because its tool has changed, and a new credential may be that of another account. */
  private async refresh(task: Task, wanted: AccountTools, list: ToolList, hasFailed: boolean, abort: AbortSignal) {
    this.askedAt.set(wanted.server, task.revision);
    try {
      if (!hasFailed && !(await this.deps.credentials.haveChanged(task, listerOf(wanted.server)))) return NOTHING;
      const listed = noLaxerThan(
        list,
        await askForTools(this.deps, task, wanted, { timeoutMs: REFRESH_TIMEOUT_MS, abort }),
      );
      return sameJson(listed, list.content) ? NOTHING : recordToolList(task, wanted, listed);
    } catch {
      return NOTHING;
    }
  }

  /** A dry run gets each list at the step at which its parent got it, and so needs no credential. */
  private replayDue(task: Task, wanted: AccountTools, list: ToolList | undefined): Listing | undefined {
    if (!this.ofParent) return () => this.readParent(task);
    const recorded = this.ofParent.filter((each) => each.data.server === wanted.server && covers(each, wanted));
    const due = recorded.findLast(({ data }) => data.step <= task.model.steps);
    const isLacking = !list || !covers(list, wanted);
    if (!isLacking && (due?.data.step ?? 0) <= list.data.step) return undefined;
    const content = (due ?? recorded[0])?.content;
    if (content) return async () => recordToolList(task, wanted, content);
    return isLacking ? (abort) => this.list(task, wanted, undefined, abort) : undefined;
  }

  private async readParent({ fork }: Task): Promise<Command> {
    const { reader } = this.deps;
    const parent = fork?.parent && (await reader.find(fork.parent.id));
    const lists: ToolList[] = [];
    for await (const { revision } of parent ? reader.timeline.ofTypes(parent, ["ToolsListed"]) : []) {
      const event = parent && (await reader.eventAt(parent.id, revision));
      if (event?.type === "ToolsListed") lists.push(event);
    }
    this.ofParent = lists;
    return NOTHING;
  }
}

/** Decides each command on the task as those before it have left it. */
const inTurn =
  (commands: Command[]): Command =>
  (first, moment) => {
    let task = first;
    return commands.flatMap((command) => {
      const events = command(task, moment);
      ({ task } = decide(task, () => events, moment));
      return events;
    });
  };
