import { taskStream } from "../../domain/log/streams.ts";
import { callNamed, findCall } from "../../domain/task/calls/identity.ts";
import { isCallEvent } from "../../domain/task/calls/state.ts";
import { requestMaxBytes } from "../../domain/task/context/state.ts";
import { excerpts, pageOf, READ_RESULT, SEARCH_HISTORY } from "../../domain/task/context/tools.ts";
import { type TaskEvent, taskEvents } from "../../domain/task/events.ts";
import { chosenModel } from "../../domain/task/model/commands.ts";
import { asText, brief, listed } from "../../domain/text.ts";
import { type Builtin, builtin, type CallScope } from "./builtin.ts";
import { ToolError } from "./contract.ts";

const MATCHES_MAX = 20;

/** The tools that reach what requests no longer carry. */
export const HISTORY_TOOLS: Record<string, Builtin> = {
  read_result: builtin(READ_RESULT, {
    async run(input, _context, scope) {
      const { task, reader } = scope;
      const id = callNamed(input.call) ?? "";
      const call = findCall(task, id) ?? (await reader.timeline.call(task, id));
      const ending = call && (await reader.endingOf(task.id, call));
      if (!ending) throw new ToolError(`There is no finished call "${brief(input.call, 80)}".`);
      return pageOf(asText(ending.value), input, pageBytes(scope));
    },
  }),
  search_history: builtin(SEARCH_HISTORY, {
    async run({ text }, { signal }, scope) {
      const { task, call, log } = scope;
      const found: string[] = [];
      let count = 0;
      for await (const page of log.pages(taskStream(task.id), 0, call.requestRevision - 1)) {
        signal.throwIfAborted();
        for (const stored of page.filter(({ type }) => SEARCHED.has(type))) {
          const [where, said] = saidIn(await log.open(taskEvents, stored));
          const [match] = excerpts(said, text);
          if (!match) continue;
          count++;
          found.unshift(`${where}, at ${match.offset}: ${match.excerpt}`);
          found.length = Math.min(found.length, MATCHES_MAX);
        }
      }
      return `Found in ${count} places.${listed(found, pageBytes(scope))}`;
    },
  }),
};

const SEARCHED = new Set([
  "TaskStarted",
  "MessageReceived",
  "SignalReceived",
  "ModelReplied",
  "ToolCallSucceeded",
  "ToolCallFailed",
  "ToolCallResolved",
]);

function saidIn(event: TaskEvent): [where: string, text: string] {
  if (event.type === "ModelReplied") {
    const calls = event.content?.calls.filter(({ name }) => !Object.hasOwn(HISTORY_TOOLS, name)) ?? [];
    return [
      `Your step ${event.data.step}`,
      [event.content?.text, ...calls.map((call) => `${call.name} ${call.arguments}`)].join(" "),
    ];
  }
  const { goal, briefing, text, payload, result, message } = Object(event.content);
  const said = asText(goal ?? text ?? payload ?? result ?? message ?? "") + (briefing ? ` ${asText(briefing)}` : "");
  if (!isCallEvent(event)) return [event.type === "SignalReceived" ? "A signal" : "The user", said];
  // What these tools gave is a copy of something else.
  return [
    `The result of call ${event.data.call} to ${event.data.tool}`,
    Object.hasOwn(HISTORY_TOOLS, event.data.tool ?? "") ? "" : said,
  ];
}

/** A page that is shown whole. */
function pageBytes({ task, agent, limits }: CallScope): number {
  const shown = Math.min(limits.toolResultShownBytes, requestMaxBytes(chosenModel(agent, task), task.context) / 6);
  return Math.max(Math.floor(shown) - 100, 50);
}
