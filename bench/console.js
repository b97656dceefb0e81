// How soon the console shows a task of 10,000 events, and how it scrolls. docs/performance.md has the method.
import { chromium } from "playwright-core";
import { percentile, rounded, timed } from "./support/figures.js";
import { startServer } from "./support/server.js";

const CONFIG = `
let calls = 0;
const call = () => ({ tool_calls: [{ function: { name: "lookup", arguments: JSON.stringify({ order: calls }) } }] });
const complete = ({ tools }) => ({ choices: [{ message: tools && calls++ < 2000 ? call() : { content: "Done." } }] });
export default {
  models: { default: { complete, contextTokens: 32000 } },
  tools: { lookup: { description: "A tool", input: { type: "object" }, effect: "read", run: ({ order }) => ("Order " + order + " is here. ").repeat(50) } },
  agents: { bench: { instructions: "Look.", tools: ["lookup"], budget: { steps: 5000 } } },
};`;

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

const server = await startServer(CONFIG);
const browser = await chromium.launch({ executablePath: process.env.TEST_CHROMIUM ?? "/usr/bin/chromium" });
try {
  const { id } = await server.query('mutation { startTask(input: { agent: "bench", goal: "Look." }) { id } }');
  const task = () => server.query(`{ task(id: "${id}") { status revision } }`);
  while ((await task()).status !== "COMPLETED") await new Promise((done) => setTimeout(done, 200));
  const opened = {};
  for (const state of ["after a restart", "again"]) {
    opened[state] = [];
    for (let round = 0; round < 5; round++) {
      await server.caughtUp();
      if (state !== "again") await server.restart();
      const page = await browser.newPage();
      const open = async () => {
        await page.goto(`${server.url}/tasks/${id}#token=${server.token}`, { waitUntil: "commit" });
        await page.waitForFunction(() => /TaskCompleted[\s\S]*Budget/.test(document.body?.textContent));
      };
      opened[state].push(await timed(open));
      if (state === "again" && round === 4) {
        const frames = await page.locator(".timeline").evaluate(scroll);
        console.log(
          `Frames while scrolling: median ${rounded(percentile(frames, 0.5))} ms, p99 ${rounded(percentile(frames, 0.99))} ms`,
        );
      }
      await page.close();
    }
    console.log(
      `${(await task()).revision + 1} events, opened ${state}: median ${rounded(percentile(opened[state], 0.5), 0)} ms`,
    );
  }
} finally {
  await browser.close();
  await server.stop();
}
