import { withAccountTools } from "../../domain/agent/account-tools.ts";
import { asReviewer, isReviewer } from "../../domain/agent/answers.ts";
import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { planRequest } from "../../domain/agent/prompt/fit.ts";
import { timeIn } from "../../domain/agent/prompt/state-block.ts";
import { comparableBody, isOwn, isWire } from "../../domain/agent/request/logged.ts";
import { textOfParts } from "../../domain/agent/request/message.ts";
import { stageOf } from "../../domain/agent/stages.ts";
import { sha256 } from "../../domain/core/digest.ts";
import type { Json } from "../../domain/core/json.ts";
import type { Instant } from "../../domain/core/time.ts";
import { type Difference, differencesBetween } from "../../domain/forks/differences.ts";
import type { Task } from "../../domain/task/task.ts";
import { requireAgent } from "../agent/deployment.ts";
import { AgentHistory } from "../agent/history.ts";
import type { StarterDeps } from "../agent/starter.ts";
import type { Limits } from "../core/limits.ts";
import { livingOwner } from "../log/owners.ts";

export interface Replay {
  requests: number;
  /** How many of the requests would differ now. */
  changed: number;
  /** The first requests that differ in some way in which the one before did not. */
  changes: { revision: number; step: number; differences: Difference[] }[];
  /** How many more such requests there are. */
  unlisted: number;
}

const CHANGES_MAX = 20;

type ReplayDeps = Pick<StarterDeps, "log" | "versions" | "deployment" | "limits">;

/** Renders each logged request again, from the same history, with this release's code and the deployed agent. */
export async function replayTask({ log, versions, deployment, limits }: ReplayDeps, task: Task): Promise<Replay> {
  await livingOwner(log, task);
  const history = new AgentHistory(log, task.id, versions);
  // A fork is meant to differ from the config, so it is compared with its own agent.
  const deployed =
    !task.fork && deployment().agents.has(task.agent) && !deployment().waiting.has(task.agent)
      ? requireAgent(deployment(), task.agent, task.priority)
      : undefined;
  const replay: Replay = { requests: 0, changed: 0, changes: [], unlisted: 0 };
  let known = new Set<string>();
  await history.catchUp(task.revision, (event) => {
    const sent = event.revision > (task.fork?.parent?.revision ?? 0) ? history.requestOf(event) : undefined;
    if (!sent || !(isOwn(sent) || isWire(sent))) return;
    // A dry run shows its parent's time, so the time is read from the request itself.
    const now =
      timeIn(isWire(sent) ? sent.tail : textOfParts(sent.entries.at(-1)?.message.parts.slice(-1) ?? [])) || event.at;
    const version = deployed && isReviewer(history.agent) ? asReviewer(deployed) : deployed;
    const agent = version ? withAccountTools(version, history.toolLists) : history.agent;
    const differences = differencesBetween(comparableBody(sent), renderWithCurrentCode(history, agent, now, limits));
    const keys = differences.map((difference) => sha256(JSON.stringify(difference)));
    const isNew = keys.some((key) => !known.has(key));
    if (isNew && replay.changes.length === CHANGES_MAX) replay.unlisted++;
    else if (isNew) replay.changes.push({ revision: event.revision, step: history.task.model.steps + 1, differences });
    known = new Set(keys);
    replay.requests++;
    replay.changed += Number(differences.length > 0);
  });
  return replay;
}

/** A request normally keeps the previous one's system message and fields, so both are forced to render again. */
function renderWithCurrentCode(
  { task: logged, agent: pinned, prompt, eventAt }: AgentHistory,
  agent: AgentDefinition,
  now: Instant,
  limits: Limits,
): Json {
  const task = {
    ...logged,
    context: agent === pinned ? logged.context : { ...logged.context, tools: null },
    model: { ...logged.model, choice: Math.min(logged.model.choice, agent.models.length - 1) },
  };
  const previous = prompt && { ...prompt, head: { ...prompt.head, logged: "" } };
  const request = planRequest({ task, agent, previous, eventAt, now, resultShownBytes: limits.toolResultShownBytes });
  if ("tooLarge" in request) return request.tooLarge;
  const body = comparableBody(request.prompt);
  if (request.summarizesUpTo !== undefined || !Array.isArray(body.messages)) return body;
  return {
    ...body,
    messages: body.messages.with(0, { role: "system", content: (stageOf(agent, task) ?? agent).system }),
  };
}
