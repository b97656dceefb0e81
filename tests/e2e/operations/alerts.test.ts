import { expect, test } from "vitest";
import { parse } from "yaml";
import { archiving, runJobs } from "../../support/archive.ts";
import { read } from "../../support/manual.ts";
import { scripted } from "../../support/scripted-model.ts";

const GUIDE = "docs/guides/be-on-call.md";
const { rules } = parse(read("examples/monitoring/alerts.yaml")).groups[0];

// tests/e2e/docs/samples.test.ts checks that the command line takes each command that a guide shows.
test("the guide has a section with a command for each alert, and for no other", () => {
  const sections = read(GUIDE).split(/^### /m).slice(1);
  expect(sections.map((text) => text.split("\n")[0])).toEqual(rules.map(({ alert }) => alert));
  for (const [index, { alert, annotations }] of rules.entries()) {
    expect(sections[index], alert).toMatch(/^```sh\n[^`]*^perdure /m);
    expect(annotations.runbook).toBe(`${GUIDE}#${alert.toLowerCase()}`);
  }
});

test("each alert uses only series and labels that a server exposes, and the gauges count the tasks that need a person", async () => {
  const model = scripted(({ messages }) =>
    messages[1].content.includes("blank") ? "" : Promise.reject(Object.assign(new Error("No."), { status: 402 })),
  );
  const agents = {
    brief: { instructions: "Go.", budget: { steps: 1 } },
    capped: { instructions: "Go.", spend: { day: { tokens: 1 } } },
  };
  // Nothing listens at the authority's address.
  const audit = { verify: { cron: "0 3 * * *" }, seals: { timestamp: { url: "http://127.0.0.1:1/" } } };
  const api = await archiving({ model, agents, audit });
  await runJobs(api);
  api.pass("1d");
  await runJobs(api);
  for (const [agent, goal, state] of [
    ["agent", "Work.", "PAUSED"],
    ["agent", "Be blank.", "FAILED"],
    ["brief", "Be blank.", "BUDGET"],
    ["capped", "Be blank.", "BUDGET"],
  ])
    await api.until(await api.start({ agent, goal }), state);
  // No worker has this agent's tool, so its task stays in the queue.
  const tools = { other: { input: { type: "object" }, run: () => "" } };
  await (await api.another(api.stores, { tools }, ["api"])).start();
  api.pass("10m");
  const scrape = async () => (await (await fetch(`${api.url}/metrics`)).text()).split("\n");
  await expect
    .poll(scrape)
    .toEqual(
      expect.arrayContaining([
        'perdure_tasks_paused{cause="model"} 1',
        'perdure_tasks_paused{cause="replay"} 0',
        'perdure_tasks_waiting{reason="BUDGET"} 2',
        "perdure_tasks_capped 1",
        expect.stringMatching(/^perdure_queue_wait_seconds 6\d\d\b/),
      ]),
    );

  const lines = await scrape();
  for (const { alert, expr, annotations } of rules) {
    const named = [...`${expr} ${annotations.summary}`.matchAll(/by \((\w+)\)|\$labels\.(?!instance)(\w+)/g)];
    const selectors = [...expr.matchAll(/(perdure_\w+)(?:\{(\w+)!?=(".*?")\})?/g)];
    expect(selectors.length > 0 || expr.startsWith("up{"), alert).toBe(true);
    for (const [selector, metric, label, value] of selectors) {
      const parts = [...(label ? [`${label}=${value}`] : []), ...named.map(([, by, shown]) => `${by ?? shown}="`)];
      const isExposed = (line) => line.split(/[{ ]/)[0] === metric && parts.every((part) => line.includes(part));
      expect(lines.some(isExposed), `${alert}: ${selector}`).toBe(true);
      expect(read("docs/reference/metrics.md")).toContain(`\`${metric.replace("perdure_", "")}\``);
    }
  }
});
