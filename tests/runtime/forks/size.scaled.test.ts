import { expect, test } from "vitest";
import { fork, imported } from "../../support/forks.ts";
import { launch } from "../../support/runtime.ts";
import { scaled } from "../../support/scale.ts";
import { scripted } from "../../support/scripted-model.ts";

const STEPS = scaled({ small: 300, full: 5000 });

test(`a fork of a task of ${STEPS.toLocaleString("en")} steps stores under 4 KB`, { timeout: 120_000 }, async () => {
  const api = await launch({ model: scripted("Done.") }, undefined, { roles: [] });
  const turns = Array.from({ length: STEPS }, () => [
    { role: "user", content: "a" },
    { role: "assistant", content: "b" },
  ]);
  const [id] = await imported(api, { messages: turns.flat() });
  const { revision, usage } = await api.task(id);
  const { store } = api.app.core.log;
  const head = await store.head();
  await fork(api, id, { atRevision: revision });

  const bytes = (await store.readAll(head, 100)).reduce(
    (sum, { header, content }) => sum + header.length + (content?.length ?? 0),
    0,
  );
  expect(usage.steps).toBe(STEPS);
  expect(bytes).toBeGreaterThan(0);
  expect(bytes).toBeLessThan(4096);
});
