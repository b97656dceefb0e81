import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { gate, times } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";
import { deliver, historyOf, onTrigger, runsOf, SECRET, simulated, storyOf } from "../../support/triggers.ts";

const watching = (watch, more = {}) =>
  simulated(
    {
      model: scripted("Done."),
      triggers: { watch: { agent: "agent", goal: "Look.", every: "1m", watch, continuity: false, ...more } },
    },
    "2031-01-01T00:00:00Z",
  );
const newsOf = async (api) => (await runsOf(api, "watch")).map(({ briefing }) => briefing[0].value);

test("files that change, also while no scheduler runs, start one task; the same content starts none", async () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, "in"));
  for (const name of ["kept", "edited", "removed"]) writeFileSync(join(folder, name), "old");
  const api = await watching({ files: folder });
  await api.after("1m");
  api.restartScheduler();
  for (const [name, text] of Object.entries({ kept: "old", edited: "new", "in/订单.txt": "x", ".swap": "x" }))
    writeFileSync(join(folder, name), text);
  rmSync(join(folder, "removed"));
  await api.after("1m").then(api.settled);
  await api.after("1m");
  expect(await newsOf(api)).toEqual([
    [
      { change: "changed", path: "edited", bytes: 3 },
      { change: "added", path: "in/订单.txt", bytes: 1 },
      { change: "removed", path: "removed" },
    ],
  ]);
});

const FEEDS = {
  RSS: (ids) =>
    `<?xml version="1.0"?><rss><channel>${ids.map((id) => `<item><guid>${id}</guid><title>A &amp; ${id}</title><link>https://news.example/${id}</link></item>`).join("")}</channel></rss>`,
  Atom: (ids) =>
    `\uFEFF<feed xmlns="http://www.w3.org/2005/Atom">${ids.map((id) => `<entry><id>${id}</id><title type="text"><![CDATA[A & ${id}]]></title><link href="https://news.example/${id}"/></entry>`).join("")}</feed>`,
  JSON: (ids) =>
    JSON.stringify({ items: ids.map((id) => ({ id, title: `A & ${id}`, url: `https://news.example/${id}` })) }),
};

test.each(Object.keys(FEEDS))(
  "a feed in %s wakes the agent for its new entries alone and once, through an outage and an empty answer",
  async (format) => {
    let ids = [1];
    const { url } = await backend(
      (_request, response) =>
        void (ids ? response.end(FEEDS[format](ids)) : response.writeHead(503).end("/a-secret-path")),
    );
    const api = await watching({ feed: url });
    for (ids of [[1], null, null, [3, 2, 1], [3], [], [1, 2, 3]]) await api.after("1m").then(api.settled);
    expect(await newsOf(api)).toMatchObject([
      [3, 2].map((id) => ({ title: `A & ${id}`, url: `https://news.example/${id}` })),
    ]);
    expect(await storyOf(api, "watch")).toEqual(["SourceObserved", "Skipped error", "Fired change"]);
    expect((await historyOf(api, "watch"))[2].message).toBe("HTTP 503");
  },
);

const backlogOf = async (api) => (await api.query('{ trigger(name: "watch") { backlog } }')).trigger.backlog;

test("each of 250 new entries reaches the model once, in runs that follow at once, though it has left the feed", async () => {
  let ids = [];
  const summary = "News. ".repeat(60);
  const source = await backend(() => ({ items: ids.map((id) => ({ id, title: `Entry ${id}.`, summary })) }));
  const model = scripted("Done.");
  const triggers = { watch: { agent: "agent", goal: "Look.", every: "1d", watch: { feed: source.url } } };
  const api = await simulated({ model, triggers }, "2031-01-01T00:00:00Z");
  ids = times(250, String);
  await api.after("1d").then(api.settled);
  expect(await backlogOf(api)).toBe(250 - (await newsOf(api))[0].length);
  ids = [];
  api.restartScheduler();
  for (let round = 0; round < 5; round++) await api.after("10s").then(api.settled);
  const prompts = model.requests.map(({ messages }) => messages[1].content).join();
  expect(prompts.match(/Entry \d+/g)).toEqual(times(250, (n) => `Entry ${n}`));
  expect([await backlogOf(api), source.requests.length]).toEqual([0, 3]);
});

test("an entry that comes and goes outside the active hours is told when they begin", async () => {
  let ids = [];
  const { url } = await backend((_request, response) => void response.end(FEEDS.JSON(ids)));
  const api = await watching({ feed: url }, { activeHours: "09:00-18:00" });
  for (ids of [["night"], ["dawn"], []]) await api.after("4h").then(api.settled);
  expect(await newsOf(api)).toMatchObject([[{ title: "A & night" }, { title: "A & dawn" }]]);
});

test("deliveries that one prompt cannot show whole are shared among runs", async () => {
  const model = scripted("Done.");
  const batch = { count: 10, window: "1m" };
  const triggers = { watch: { agent: "agent", goal: "Look.", webhook: { secret: SECRET }, batch } };
  const api = await simulated({ model: { ...model, contextTokens: 4000 }, triggers }, "2031-01-01T00:00:00Z");
  for (let n = 0; n < 10; n++)
    await deliver(api, "watch", `id${n}`, { text: `${"x".repeat(1000)} End ${n}` }, { at: new Date(api.clock.now) });
  await api.after("1m").then(api.settled);
  expect(
    JSON.stringify(model.requests)
      .match(/End \d/g)
      .sort(),
  ).toEqual(times(10, (n) => `End ${n}`));
});

test("250 new files are all told", async () => {
  const folder = scratchFolder();
  const api = await watching({ files: folder });
  for (let n = 0; n < 250; n++) writeFileSync(join(folder, `file-${n}`), "x");
  for (let round = 0; round < 3; round++) await api.after("1m").then(api.settled);
  const news = await newsOf(api);
  expect([news.map(({ length }) => length), new Set(news.flat().map(({ path }) => path)).size]).toEqual([
    [200, 50],
    250,
  ]);
});

test("a change at the end of a long page is in the run's briefing, and a page past the limit says so", async () => {
  let page = "";
  const api = await watching({ url: (await backend((_request, response) => void response.end(page))).url });
  for (page of [`${"x".repeat(200_000)}Sold out.`, "x".repeat(1_100_000)]) await api.after("1m").then(api.settled);
  const [[long], [longer]] = await newsOf(api);
  expect([long.content.slice(-9), longer.note]).toEqual(["Sold out.", expect.stringContaining("has 1100000 bytes")]);
});

test("a page wakes the agent when it changes, and its secret header stays out of the log", async () => {
  let price = 5;
  const { url } = await backend(({ headers }) => ({ price, echo: headers.authorization }));
  const api = await watching({ url, headers: { Authorization: "Bearer a-long-secret" } });
  for (price of [5, 6, 6]) await api.after("1m").then(api.settled);
  expect(await newsOf(api)).toEqual([[{ change: "changed", content: { price: 6, echo: "[secret]" } }]]);
});

test("a daily look that falls outside the active hours is made when they begin", async () => {
  let price = 5;
  const api = await watching(
    { url: (await backend(() => ({ price }))).url },
    { every: "1d", activeHours: "09:00-18:00" },
  );
  for (const step of ["1m", "1d", "9h"]) await api.after(step).then(() => price++);
  expect(await newsOf(api)).toHaveLength(1);
});

test("a source that hangs holds up no command", async () => {
  const source = await backend(() => gate().opened);
  const api = await launch({
    model: scripted("Done."),
    triggers: { slow: { agent: "agent", goal: "Look.", watch: { url: source.url } } },
  });
  await expect.poll(() => source.requests.length).toBe(1);
  expect(await onTrigger(api, "pause", "slow")).toEqual({ paused: true });
});
