import type { ToolList } from "../../domain/agent/account-tools.ts";
import { type AgentDefinition, toolNamed } from "../../domain/agent/definition.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { sameJson } from "../../domain/core/json.ts";
import { truncate } from "../../domain/core/text.ts";
import { awaitCredential } from "../../domain/credentials/feature.ts";
import { needsTools, recordListingFailure } from "../../domain/credentials/listing.ts";
import { scrubJson } from "../../domain/redaction/redaction.ts";
import { strictScrubber } from "../../domain/redaction/secrets.ts";
import type { ContentOf } from "../../domain/task/events.ts";
import { isDryRun } from "../../domain/task/fork.ts";
import { isActive, pausedBecause } from "../../domain/task/lifecycle.ts";
import type { ScheduledAction } from "../../domain/task/policy.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { isNamedBy, stricterEffect, stricterRule } from "../../domain/task/tool-rules.ts";
import { toolListsOf } from "../agent/account-tools.ts";
import { historyOf } from "../agent/history.ts";
import { withDeadline } from "../core/deadline.ts";
import type { Limits } from "../core/limits.ts";
import type { Log } from "../log/log.ts";
import type { TaskReader } from "../task/reader.ts";
import type { Deployment } from "../tools/deployment.ts";
import { MESSAGE_MAX_BYTES } from "../tools/executor.ts";
import { planJob } from "../worker/jobs.ts";
import type { UnitOfWork } from "../worker/unit-of-work.ts";
import { MissingCredentialError, type TaskCredentials } from "./access.ts";

export interface ListingDeps {
  log: Log;
  reader: TaskReader;
  limits: Limits;
  credentials: TaskCredentials;
  deployment: () => Deployment;
}

type Wanted = NonNullable<AgentDefinition["accountTools"]>[number];
type Listed = ContentOf<"ToolsListed">;

const LISTING_TIMEOUT_MS = 60_000;
/** The task can go on with the list that it has. */
const REFRESH_TIMEOUT_MS = 10_000;
const NOTHING: Command = () => [];

/** For one run of a task, asks MCP servers for the tools of the task's own account. */
export class AccountListing {
  /** The calls that failed up to this revision have been followed by a new listing. */
  private refreshedAt = 0;

  constructor(private readonly deps: ListingDeps) {}

  /** Returns true if the action has to wait for a listing, which is then arranged for. */
  plan(unit: UnitOfWork, action: ScheduledAction): boolean {
    const { task } = unit;
    const { agent, toolLists } = historyOf(unit);
    if (!agent.accountTools || !needsTools(action) || task.lifecycle.ending) return false;
    const first = (work: (abort: AbortSignal) => Promise<Command>) => {
      planJob(unit, action, async (abort, report) => report(await work(abort)), { blocksTask: true });
      return true;
    };
    // The history has a list only once that is stored.
    if (unit.events.some(({ type }) => type === "ToolsListed")) return first(async () => NOTHING);
    // A workflow is about to move to the deployed version, which may have dropped a server.
    const { accountTools: kept = [] } = (task.workflow && this.deps.deployment().agents.get(task.agent)) || agent;
    for (const wanted of agent.accountTools.filter(({ server }) => kept.some((each) => each.server === server))) {
      const list = toolLists.find(({ data }) => data.server === wanted.server);
      if (!list || !serves(list, wanted, task))
        return first((abort) => this.list(task, wanted, task.workflow ? list : undefined, abort));
      if (action.kind === "callModel" && this.mayBeStale(list, agent, task))
        return first((abort) => this.refresh(task, wanted, list, abort));
    }
    return false;
  }

  /** A call may have failed because its tool has changed. */
  private mayBeStale({ data, revision }: ToolList, agent: AgentDefinition, task: Task): boolean {
    const failed = task.calls.filter(
      ({ status, outcomeRevision }) =>
        status === "FAILED" && (outcomeRevision ?? 0) > Math.max(revision, this.refreshedAt),
    );
    return !isDryRun(task) && failed.some(({ tool }) => toolNamed(agent, tool)?.origin?.server === data.server);
  }

  private async list(task: Task, wanted: Wanted, binding: ToolList | undefined, abort: AbortSignal): Promise<Command> {
    const recorded = await this.recordedList(task, wanted);
    if (recorded) return recordList(task, wanted, recorded);
    try {
      return recordList(task, wanted, noLaxerThan(binding, await this.ask(task, wanted, LISTING_TIMEOUT_MS, abort)));
    } catch (error) {
      if (abort.aborted) return NOTHING;
      const message = `The tools of the MCP server ${wanted.server} are not known. ${messageOf(error)}`;
      // Whoever started a dry run is waiting for its end.
      if (isDryRun(task)) return ({ lifecycle }) => (isActive(lifecycle) ? [pausedBecause("config", message)] : []);
      if (error instanceof MissingCredentialError) return awaitCredential({ ...error.lack, listing: true });
      return recordListingFailure(wanted.server, message);
    }
  }

  private async refresh(task: Task, wanted: Wanted, list: ToolList, abort: AbortSignal): Promise<Command> {
    const found = await this.ask(task, wanted, REFRESH_TIMEOUT_MS, abort).then(
      (listed) => noLaxerThan(list, listed),
      () => undefined,
    );
    this.refreshedAt = task.revision;
    return !found || sameJson(found, list.content) ? NOTHING : recordList(task, wanted, found);
  }

  /** A dry run gets the tools that its parent got, and so needs no credential. */
  private async recordedList(task: Task, wanted: Wanted): Promise<Listed | undefined> {
    const { reader } = this.deps;
    const parent = isDryRun(task) && task.fork?.parent && (await reader.find(task.fork.parent.id));
    const lists = parent ? await toolListsOf(reader, parent) : [];
    return lists.find((list) => list.data.server === wanted.server && serves(list, wanted, task))?.content ?? undefined;
  }

  private async ask(task: Task, { server, names }: Wanted, timeoutMs: number, abort: AbortSignal): Promise<Listed> {
    const { log, limits, credentials, deployment } = this.deps;
    const asked = deployment().servers.get(server);
    if (!asked) throw new Error("It is no longer in the config.");
    const secrets: string[] = [];
    const scrub = () => (secrets.length > 0 ? strictScrubber(secrets) : (text: string) => text);
    const { tools, leftOut } = await withDeadline(log.clock, timeoutMs, abort, (signal) =>
      asked.list(credentials.access(task, `MCP server ${server}`, signal, (secret) => secrets.push(secret))),
    ).catch((error) => {
      throw error instanceof MissingCredentialError
        ? error
        : new Error(truncate(scrub()(messageOf(error)), MESSAGE_MAX_BYTES));
    });
    const listed = { tools: tools.filter(({ name }) => isNamedBy(names, name)), leftOut };
    const bytes = Buffer.byteLength(JSON.stringify(listed));
    if (bytes > limits.toolResultBytes)
      throw new Error(`Their list has ${bytes} bytes, and limits.toolResultBytes is ${limits.toolResultBytes}.`);
    return scrubJson(listed, scrub()) as Listed;
  }
}

/** A task that moves to another version lists its tools again, since it may name others, under other rules. */
function serves({ data }: ToolList, { names }: Wanted, task: Task): boolean {
  const isCurrent = data.agentVersion === task.agentVersion || isDryRun(task);
  return isCurrent && names.every((name) => isNamedBy(data.names, name));
}

/** Laxer rules reach an open task only through an upgrade. */
function noLaxerThan(earlier: ToolList | undefined, listed: Listed): Listed {
  const before = new Map(earlier?.content?.tools.map((tool) => [tool.name, tool]));
  const tools = listed.tools.map((tool) => {
    const { effect, approval, approvalCode } = before.get(tool.name) ?? tool;
    return {
      ...tool,
      effect: stricterEffect(effect, tool.effect),
      approval: stricterRule(approval, tool.approval),
      approvalCode: approvalCode ?? tool.approvalCode,
    };
  });
  return { ...listed, tools };
}

function recordList({ agentVersion }: Task, { server, names }: Wanted, content: Listed): Command {
  const lacked = names.filter((name) => !content.tools.some((tool) => isNamedBy([name], tool.name)));
  const data = { server, names, lacked, agentVersion };
  return ({ lifecycle }) => (lifecycle.ending ? [] : [{ type: "ToolsListed", data, content }]);
}
