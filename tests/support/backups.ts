import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { restore } from "../../src/app/backup.ts";
import { sha256 } from "../../src/domain/core/digest.ts";
import { canonicalJson } from "../../src/domain/core/json.ts";
import { DataFolder } from "../../src/infra/core/data-folder.ts";
import { MASTER_KEY_FILE } from "../../src/infra/core/master-key.ts";
import { launch } from "./app.ts";
import { exported, verifyLog } from "./audit.ts";
import { scratchDatabase, scratchFolder } from "./scratch.ts";
import { scripted } from "./scripted-model.ts";

/** Holds a folder for each version, with what `npm run freeze` kept of it. */
export const RELEASES_FOLDER = join(import.meta.dirname, "..", "release");

/** The master key is in a file beside the backup, or else in the backup. */
export async function restored(file) {
  const [DATABASE_URL, folder] = [await scratchDatabase(), new DataFolder(scratchFolder())];
  const PERDURE_MASTER_KEY = existsSync(`${file}.key`) ? readFileSync(`${file}.key`, "utf8") : undefined;
  await restore({ DATABASE_URL, PERDURE_MASTER_KEY }, folder, file);
  return { DATABASE_URL, PERDURE_MASTER_KEY: PERDURE_MASTER_KEY ?? (await folder.read(MASTER_KEY_FILE)) };
}

/** Restores a backup, and reads all of it through the API. */
export async function readingOf(file) {
  const api = await launch({ model: scripted("Done.") }, await restored(file), { roles: ["api", "projector"] });

  const fields =
    "id kind status revision subject goal reply result usage { steps totalTokens } toolCalls { nodes { id status arguments result } } steps { nodes { request } }";
  const { nodes } = (await api.query(`{ tasks(first: 1000) { nodes { ${fields} } } }`)).tasks;
  const digestOf = (value) => sha256(canonicalJson(value)).slice(0, 16);
  const tasks = {};
  for (const { id, steps, ...task } of nodes) {
    const requests = await Promise.all(steps.nodes.map(({ request }) => api.request(id, request)));
    tasks[id] =
      `${task.status} at ${task.revision}, shown as ${digestOf(task)}, with the requests ${digestOf(requests)}`;
  }
  const { ok } = await verifyLog(api, { deep: true });
  const { text } = await exported(api, { what: "events" });
  const events = text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const unfound = [];
  const worded = events.filter(({ type, content }) => type === "TaskStarted" && /\p{L}/u.test(content?.goal ?? ""));
  for (const { id, content } of worded.slice(0, 3)) {
    const text = "query ($text: String) { events(filter: { text: $text }, first: 1000) { nodes { id } } }";
    const found = (await api.query(text, { text: content.goal.split(/\s/).slice(0, 8).join(" ") })).events.nodes;
    if (!found.some((event) => event.id === id)) unfound.push(content.goal);
  }
  await api.app.stop();

  const payloads = digestOf(events.map(({ hash, data, content }) => [hash, data, content]));
  return {
    text,
    unfound,
    answers: { ok, events: events.length, types: [...new Set(events.map(({ type }) => type))].sort(), payloads, tasks },
  };
}
