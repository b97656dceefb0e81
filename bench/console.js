// How soon the console shows a task of 10,000 steps, and what that costs the server. docs/performance.md has the method.
import { chromium } from "playwright-core";
import { percentile, rounded, timed } from "./support/figures.js";
import { startServer } from "./support/server.js";

const [SHORT_STEPS, LONG_STEPS] = [100, 10_000];
const ROUNDS = 5;

const CONFIG = `
let [calls, steps] = [0, ${SHORT_STEPS}];
const call = () => ({ tool_calls: [{ function: { name: "lookup", arguments: JSON.stringify({ order: calls }) } }] });
function complete({ tools }) {
  if (!tools || ++calls < steps) return { choices: [{ message: tools ? call() : { content: "So far, so good." } }] };
  [calls, steps] = [0, ${LONG_STEPS}];
  return { choices: [{ message: { content: "Done." } }] };
}
export default {
  models: { default: { complete, contextTokens: 32000 } },
  tools: { lookup: { description: "A tool", input: { type: "object" }, effect: "read", run: ({ order }) => ("Order " + order + " is here. ").repeat(50) } },
  agents: { bench: { instructions: "Look.", tools: ["lookup"], budget: { steps: ${LONG_STEPS} } } },
};`;

const FIRST_PAGES = {
  story:
    "story(first: 50, newestFirst: true) { nodes { sentence text costUsd calls { tool status labels } spans { from until } } }",
  steps: "steps(first: 50) { totalCount nodes { cause text calls { tool status } } }",
};

/** Scrolls 60 px a frame for 300 frames, and gives the time of each. */
async function scroll(box) {
  const frames = [];
  for (let last = await new Promise(requestAnimationFrame); frames.length < 300; ) {
    box.scrollTop -= 60;
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  return frames;
}

const median = (times) => `${rounded(percentile(times, 0.5), 0)} ms`;

async function finishedTask() {
  const { id } = await server.query('mutation { startTask(input: { agent: "bench", goal: "Look." }) { id } }');
  for (;;) {
    const task = await server.query(`{ task(id: "${id}") { id status revision usage { steps } } }`);
    if (task.status === "COMPLETED") return task;
    await new Promise((done) => setTimeout(done, 200));
  }
}

const shown = (page, pattern) =>
  page.waitForFunction((source) => new RegExp(source, "s").test(document.body?.textContent), pattern);

/** Gives a new page, and how long it took until the last step and the task's state were shown. */
async function open({ id, usage }) {
  const page = await browser.newPage();
  const ms = await timed(async () => {
    await page.goto(`${server.url}/tasks/${id}#token=${server.token}`, { waitUntil: "commit" });
    await shown(page, `Step ${usage.steps}.*The task completed.*Working time`);
  });
  return { page, ms };
}

const server = await startServer(CONFIG);
const browser = await chromium.launch({ executablePath: process.env.TEST_CHROMIUM ?? "/usr/bin/chromium" });
try {
  const [short, long] = [await finishedTask(), await finishedTask()];
  console.log(`The long task has ${long.usage.steps} steps and ${long.revision + 1} events.`);
  for (const state of ["after a restart", "again"]) {
    const times = [];
    for (let round = 0; round < ROUNDS; round++) {
      await server.caughtUp();
      if (state !== "again") await server.restart();
      const { page, ms } = await open(long);
      times.push(ms);
      await page.close();
    }
    console.log(`Opened ${state}: median ${median(times)}, slowest ${rounded(Math.max(...times), 0)} ms`);
  }

  for (const [list, selection] of Object.entries(FIRST_PAGES)) {
    const times = new Map([short, long].map((task) => [task, []]));
    for (let round = 0; round < 40; round++) {
      for (const [{ id }, own] of times)
        own.push(await timed(() => server.query(`{ task(id: "${id}") { ${selection} } }`)));
    }
    console.log(
      `First page of ${list}: ${median(times.get(long))}, and ${median(times.get(short))} for ${short.usage.steps} steps`,
    );
  }

  const { page } = await open(long);
  const moves = [];
  for (const share of [0.9, 0.8, 0.6, 0.4, 0.2, 0.7]) {
    const revision = Math.round(share * long.revision);
    const move = async () => {
      await page.getByRole("slider").fill(String(revision));
      await shown(page, `at revision ${revision.toLocaleString("en-US")}, on`);
      await page.waitForFunction(() => !document.querySelector("[aria-busy=true]"));
    };
    moves.push(await timed(move));
  }
  console.log(`Moving the slider: ${rounded(moves[0], 0)} ms at first, then a median of ${median(moves.slice(1))}`);

  await page.getByRole("button", { name: "Events" }).click();
  const frames = await page.locator(".timeline").evaluate(scroll);
  console.log(
    `Frames while scrolling the events: median ${rounded(percentile(frames, 0.5))} ms, p99 ${rounded(percentile(frames, 0.99))} ms`,
  );
} finally {
  await browser.close();
  await server.stop();
}
