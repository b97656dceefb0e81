import { expect, test } from "vitest";
import { fork, imported } from "../../support/forks.ts";
import { launch } from "../../support/runtime.ts";
import { scaled } from "../../support/scale.ts";
import { scripted } from "../../support/scripted-model.ts";
import { loggedEvents } from "../../support/storage.ts";

const STEPS = scaled({ small: 300, full: 5000 });

test(`a fork of a task of ${STEPS.toLocaleString("en")} steps stores under 4 KB`, { timeout: 120_000 }, async () => {
  const api = await launch({ model: scripted("Done.") }, undefined, { roles: [] });
  const turns = Array.from({ length: STEPS }, () => [
    { role: "user", content: "a" },
    { role: "assistant", content: "b" },
  ]);
  const [id] = await imported(api, { messages: turns.flat() });
  const { revision, usage } = await api.task(id);
  const { log } = api.app.core;
  const head = await log.head();
  await fork(api, id, { atRevision: revision });

  const bytes = (await loggedEvents(log, head)).reduce(
    (sum, { header, content }) => sum + header.length + (content?.length ?? 0),
    0,
  );
  expect(usage.steps).toBe(STEPS);
  expect(bytes).toBeGreaterThan(0);
  expect(bytes).toBeLessThan(4096);
});
