import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildSchema, findBreakingChanges } from "graphql";
import { describe, expect, test } from "vitest";
import { apiSchema } from "../../../src/app/features.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { eraseTask, eventsWhere, rawDumpOf } from "../../support/audit.ts";
import { RELEASES_FOLDER, readingOf, restored } from "../../support/backups.ts";
import { fork } from "../../support/forks.ts";
import { ROOT } from "../../support/process.ts";
import { scripted } from "../../support/scripted-model.ts";
import { surface } from "../../support/surface.ts";
import { refunds } from "../../support/unfinished-task.ts";

const RELEASES = readdirSync(RELEASES_FOLDER).filter((name) => /^\d/.test(name));

/** What has been taken away on purpose, as `surface` names it. */
const REMOVED = ["backup --no-master-key"];

test.each(REMOVED)("%s is gone, and the changelog has its upgrade step", (name) => {
  expect(Object.values(surface()).flat()).not.toContain(name);
  expect(readFileSync(join(ROOT, "CHANGELOG.md"), "utf8")).toContain(name);
});

test("there is a release to be compatible with", () => {
  expect(RELEASES).toContain("0.1.0");
});

describe.each(RELEASES)("release %s", (release) => {
  const path = (name) => join(RELEASES_FOLDER, release, name);
  const [frozen, answers] = ["surface.json", "answers.json"].map((name) =>
    JSON.parse(readFileSync(path(name), "utf8")),
  );

  test("no export, command, flag, setting, variable or event type has gone, and no migration has changed", () => {
    const present = surface();
    expect(
      Object.entries(frozen).flatMap(([kind, names]) =>
        names.filter((name) => !present[kind].includes(name) && !REMOVED.includes(name)),
      ),
    ).toEqual([]);
  });

  test("no query that was valid is broken", () => {
    expect(findBreakingChanges(buildSchema(readFileSync(path("schema.graphql"), "utf8")), apiSchema())).toEqual([]);
  });

  test("a task that it left waiting for an approval goes on to its end", async () => {
    const parts = refunds();
    const api = await launch(parts, await restored(path("unfinished.backup")));
    const [call] = (await api.query("{ toolCalls { nodes { id task { id } } } }")).toolCalls.nodes;
    await api.approve(call.id);
    expect(await api.until(call.task.id, "COMPLETED")).toMatchObject({ reply: "Refunded.", subject: "customer-1" });
    expect(parts.tools.refund.run.mock.calls.map(([input]) => input)).toEqual([{ order: "1182" }]);
  });

  test("its logs, which hold every event type, open whole, give the same answers and are found by search", {
    timeout: 180_000,
  }, async () => {
    expect(new Set(answers.flatMap(({ types }) => types))).toEqual(new Set(frozen.events));
    for (const [index, expected] of answers.entries())
      expect(await readingOf(path(`${index}.backup`)), `${index}.backup`).toEqual({
        text: expect.any(String),
        unfound: [],
        answers: expected,
      });
  });
});

test("a task that 0.1.0 stored in plain text keeps its idempotency key, cannot be erased, and gets encrypted forks", async () => {
  const api = await launch({ model: scripted("Zebrafish.") }, await restored(join(RELEASES_FOLDER, "0.1.0/28.backup")));
  const started = await eventsWhere(api, { type: ["TaskStarted"], agent: "agent" });
  const { taskId, content } = started.find((event) => event.content.idempotencyKey);
  await expect(api.start({ idempotencyKey: content.idempotencyKey })).rejects.toMatchObject(
    refusal("CONFLICT", taskId),
  );
  await expect(eraseTask(api, taskId)).rejects.toMatchObject(refusal("CONFLICT", "has no key of its own"));

  const id = await fork(api, taskId, { atRevision: 0, agent: "agent", message: "Zebrafish?" });
  expect(await api.until(id, "COMPLETED")).toMatchObject({ reply: "Zebrafish." });
  expect(await rawDumpOf(api.stores)).not.toContain("Zebrafish");
});
