import { readdirSync } from "node:fs";
import { join } from "node:path";
import { backgroundJobs } from "../../src/app/core/roles.ts";
import { period } from "../../src/domain/archive/period.ts";
import { SYSTEM_CLOCK } from "../../src/runtime/core/clock.ts";
import { launch } from "./app.ts";
import { exported } from "./audit.ts";
import { scratchFolder } from "./scratch.ts";
import { loggedEvents } from "./storage.ts";

export const archiveLog = async (api) =>
  (await api.query("mutation { archiveLog { streams events bytes segments disposedSegments skipped } }")).archiveLog;

export const isArchived = async (api, id) => (await api.fields(id, "archived")).archived;

/** The files in a folder, by their paths in it. */
export const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name).slice(folder.length + 1))
    .sort();

/** A server that archives to a folder after 30 days, with no scheduler, on a clock that `pass` moves on. */
export async function archiving(parts, given = undefined) {
  const to = join(scratchFolder(), "archive");
  let ahead = 0;
  const clock = { ...SYSTEM_CLOCK, now: () => Date.now() + ahead };
  const start = async (stores, changes = {}, roles = ["api", "worker", "projector"]) => {
    const config = { ...parts, archive: { to, ...parts.archive }, ...changes };
    const api = await launch(config, stores, { clock, roles });
    const restart = async (...more) => api.app.stop().then(() => start(api.stores, ...more));
    const pass = (time) => {
      ahead += period.parse(time).ms;
    };
    return { ...api, to, clock, pass, restart, another: start };
  };
  return start(given);
}

const KINDS = "kind: [REAL, REHEARSAL, IMPORTED, MEMORY, OBSERVED]";
const TASK = `id status goal subject reply revision stateBar createdAt usage { steps totalTokens }
  events(first: 1000) { nodes { id revision type position hash data content } }
  toolCalls(first: 100) { nodes { id status arguments result } } steps(first: 100) { nodes { request } }
  story(first: 100) { nodes { sentence text } } children(first: 10) { nodes { id } }`;

/** Everything that can be read of these tasks, and what the lists say of the time before `until`. */
export async function readingsOf(api, ids, { until, word }) {
  const readings = [];
  for (const id of ids) {
    const task = await api.fields(id, TASK);
    const [call] = task.toolCalls.nodes;
    const requests = await Promise.all(task.steps.nodes.map(({ request }) => api.request(id, request)));
    const why =
      call &&
      (await api.query(
        `{ why(toolCallId: "${call.id}") { request reply { id content } causes { id } events { id } } }`,
      ));
    readings.push({ task, requests, why, earlier: await api.fields(id, "status stateBar", 1) });
  }
  const [before, page] = [`until: "${until}"`, "totalCount pageInfo { hasNextPage endCursor }"];
  for (const list of [
    `tasks(filter: { ${KINDS} }, first: 200) { ${page} nodes { id status goal } }`,
    `toolCalls(filter: { ${KINDS} ${before} }, first: 200) { ${page} nodes { id status arguments } }`,
    `events(filter: { ${before} }, first: 300) { ${page} nodes { id position type } }`,
    `events(filter: { ${before} }, first: 30, newestFirst: true) { ${page} nodes { id position type } }`,
    `events(filter: { ${before}, text: "${word}" }, first: 100) { nodes { id content } }`,
    `eventGroups(filter: { ${before} }, by: [AGENT, TYPE]) { key count tokens }`,
    `statistics(filter: { ${KINDS} }) { agent tasks completed totalCostUsd }`,
  ])
    readings.push(await api.query(`{ ${list} }`));
  return [...readings, (await exported(api, { what: "events", filter: { until } })).text];
}

/** The log up to that position as the server reads it, byte for byte. */
export async function bytesOfLog({ app }, upTo) {
  return (await loggedEvents(app.core.log))
    .filter(({ position }) => position <= upTo)
    .map(({ position, stream, revision, id, type, hash, mac, header, content }) =>
      [position, stream, revision, id, type, hash, mac, header, content?.toString("base64")].join(" "),
    );
}

/** How many whole events of that stream the hot store gives. */
export const hotEvents = async ({ app }, stream) =>
  (await app.core.tiers.hot.read(stream, 0, 1000)).filter(({ type }) => type !== "").length;

/** Makes one round of a scheduler that has just started. */
export async function runJobs({ app }) {
  for (const job of backgroundJobs(app.core)) await job.run(new AbortController().signal);
}
