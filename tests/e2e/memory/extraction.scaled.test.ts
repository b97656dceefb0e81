import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { isHelping, memoriesOf } from "../../support/memory.ts";
import { scaled } from "../../support/scale.ts";
import { completion } from "../../support/scripted-model.ts";

const TURNS = scaled({ small: 5, full: 50 });

test(`extraction reads only what the user newly says: a fact that is recalled in ${TURNS} turns is stored once`, async () => {
  const extractions = [];
  const complete = async (request) => {
    const text = JSON.stringify(request.messages);
    if (!isHelping(request)) return completion(text.includes("Likes oolong") ? "You like oolong." : "Hello.");
    extractions.push(text);
    const memories = (text.match(/oolong/g) ?? []).map((_, n) => ({
      kind: "preference",
      text: `Likes oolong${"!".repeat(n)}`,
      key: `tea ${extractions.length}`,
    }));
    return completion(JSON.stringify({ memories }));
  };
  const api = await launch({
    model: { complete },
    agent: { memory: { extract: true, episodes: false }, budget: { steps: 60 } },
  });
  const id = await api.start({ subject: "customer-1", goal: "I like oolong.", conversation: true });
  await expect
    .poll(() => memoriesOf(api))
    .toMatchObject([{ text: "Likes oolong", taskId: id, source: { type: "TaskStarted" } }]);
  for (let turn = 1; turn <= TURNS; turn++) {
    await api.send(id, "What do I drink?");
    await api.waitFor(id, async () => expect((await api.task(id)).usage.steps).toBe(turn + 1));
  }
  await expect.poll(() => extractions.join().match(/What do I drink/g)?.length).toBe(TURNS);
  expect([(await api.task(id)).reply, (await memoriesOf(api, { history: true })).length]).toEqual([
    "You like oolong.",
    1,
  ]);
});
