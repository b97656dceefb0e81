import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { memoriesOf, remember } from "../../support/memory.ts";
import { asks, completion, scripted, toolResults } from "../../support/scripted-model.ts";
import { fired } from "../../support/triggers.ts";

const lookup = { effect: "read", run: () => "Order 7." };
const textOf = (request) => request.messages.map(({ content }) => content ?? "").join("\n");
const namesIn = (request) => (request.tools ?? []).map((tool) => tool.function.name);
const stages = [
  { name: "listen", instructions: "Listen." },
  { name: "act", instructions: "Act.", tools: [] },
];

/** Makes the call that the prompt's last notice describes. */
function followNotice(request) {
  const notices = textOf(request).matchAll(/use (\w+) with the (\w+) "([^"]+)"(?: and the offset (\d+))?/g);
  const [, tool, field, value, offset = 0] = [...notices].at(-1);
  expect(namesIn(request)).toContain(tool);
  return asks([tool, { [field]: value, offset: Number(offset) }]);
}

test("the rest of an earlier stage's output, and of a trigger's payload, can be read", async () => {
  const long = `${"x".repeat(40_000)}The end.`;
  const model = scripted(
    (request) => (textOf(request).includes("[Cut:") ? followNotice(request) : long),
    (request) => toolResults(request)[0].slice(-8),
  );
  const api = await launch({
    model,
    tools: { lookup },
    agent: { stages },
    agents: { plain: { instructions: "Read.", tools: ["lookup"] } },
    triggers: { news: { agent: "plain", goal: "Read it.", at: "2099-01-01 09:00" } },
  });
  const run = await fired(api, "news", long);
  for (const id of [await api.start(), run]) expect((await api.until(id, "COMPLETED")).reply).toBe("The end.");
});

async function afterFacts(count, model) {
  const api = await launch({ model, agent: { memory: {} } });
  await remember(api, "Allergic to peanuts.");
  await remember(
    api,
    times(count, (n) => `Owns a model railway engine with the number ${n}.`),
  );
  await api.until(await api.start({ subject: "customer-1", goal: "Book dinner." }), "COMPLETED");
}

test("an allergy is still in the prompt after 30 more facts", async () => {
  const model = scripted("Done.");
  await afterFacts(30, model);
  expect(textOf(model.requests[0])).toContain("Allergic to peanuts.");
  expect(textOf(model.requests[0])).not.toContain("Left out");
});

test("after 140 more, the prompt counts the facts that it lacks, and recall pages through them", async () => {
  const next = (request) => {
    const offset = /more from the offset (\d+)/.exec(toolResults(request).at(-1))?.[1];
    return offset ? asks(["recall", { offset: Number(offset) }]) : "Done.";
  };
  const model = scripted(asks("recall"), next);
  await afterFacts(140, model);
  const first = textOf(model.requests[0]);
  const omitted = Number(/at least (\d+) of them. For more, use recall with no query/.exec(first)[1]);
  expect(omitted + first.match(/railway|peanuts/g).length).toBe(141);
  expect(
    new Set(
      toolResults(model.requests.at(-1))
        .join("")
        .match(/number \d+|peanuts/g),
    ).size,
  ).toBe(141);
});

test("extraction reads all of a message that is longer than one prompt", async () => {
  const complete = async (request) => {
    if (!request.messages[0].content.startsWith("You keep")) return completion("Hello.");
    const memories = (textOf(request).match(/I keep \w+/g) ?? []).map((text) => ({ kind: "fact", text }));
    return completion(JSON.stringify({ memories }));
  };
  const api = await launch({ model: { complete }, agent: { memory: { extract: true, episodes: false } } });
  await api.start({ subject: "customer-1", goal: `I keep bees. ${"Nothing new. ".repeat(6000)}I keep goats.` });
  await expect
    .poll(async () => (await memoriesOf(api)).map(({ text }) => text).sort())
    .toEqual(["I keep bees", "I keep goats"]);
});
