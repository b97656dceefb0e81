import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { XMLParser } from "fast-xml-parser";
import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { erase } from "../../support/audit.ts";
import { command, serveHere } from "../../support/command.ts";
import { perdureExits, ROOT } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

test("the manual's example: a prompt change breaks 3 of 20 cases, and eval finds those three", async () => {
  const folder = scratchFolder();
  cpSync(join(ROOT, "examples", "prompt-change"), folder, { recursive: true });
  const manual = readFileSync(join(ROOT, "docs", "guides", "evaluate-a-change.md"), "utf8");
  const [, words] = /^perdure (eval suite\.yaml.*)$/m.exec(manual);
  await serveHere(folder, await scratchStores());

  const { code, stdout, stderr } = await perdureExits(words.split(" "), { cwd: folder });
  const { testsuite } = new XMLParser({ ignoreAttributes: false }).parse(readFileSync(join(folder, "report.xml")));
  expect([code, stderr]).toEqual([1, expect.stringContaining("3 of 20 cases regressed")]);
  expect(testsuite.testcase.filter(({ failure }) => failure).map((each) => each["@_name"])).toEqual([
    "order 6",
    "order 13",
    "order 18",
  ]);
  for (const line of /```text\n(.*?)```/s.exec(manual)[1].trim().split("\n")) expect(stdout).toContain(line);
});

async function evaluating(api, folder, ...args) {
  const ran = await command(["eval", ...args, "--json", "--url", api.url, "--token", "admin"], { cwd: folder });
  return { ...ran, report: ran.stdout && JSON.parse(ran.stdout) };
}

test("an evaluation of past tasks stops at its spend limit, and goes on without running anything twice", async () => {
  const model = scripted(
    ({ messages }) =>
      asks(["look", { far: messages[0].content.includes("far") && messages[1].content.startsWith("2") }]),
    "Seen.",
  );
  const api = await launch({
    model,
    tools: { look: { input: { type: "object" }, effect: "read", run: () => "Here." } },
  });
  const ids = [];
  for (const goal of ["1", "2", "3"]) ids.push((await api.until(await api.start({ goal }), "COMPLETED")).id);
  const args = ["--agent", "agent", "--instructions", "Look far.", "--runs", "2", "--concurrency", "1"];

  const stopped = await evaluating(api, ROOT, ...args, "--max-tokens", "300");
  const [, name] = /spend limit was reached after 2 runs.*--resume (\w+)/.exec(stopped.stderr);
  const { code, report } = await evaluating(api, ROOT, ...args, "--resume", name);

  expect([code, report.cases.filter(({ regressed }) => regressed).map((each) => each.name)]).toEqual([1, [ids[1]]]);
  expect(report.candidate).toMatchObject({ runs: 6, allPassed: 2 / 3, stepSpread: 0 });
  expect(report.recurring).toEqual([{ tools: ["look"], runs: 6, passed: 4, after: { goal: 6 } }]);
  expect(model.requests).toHaveLength(3 * 2 + 4 * 2 + 2);
  expect((await api.query("{ evaluations { nodes { name regressions } } }")).evaluations.nodes).toEqual([
    { name, regressions: 1 },
  ]);
});

test("each kind of check fails the case that breaks it, and a judge is labelled as a model", async () => {
  const tool = { input: { type: "object" }, effect: "read", run: () => "Total: 40" };
  const api = await launch({
    model: scripted(asks("a"), asks("b"), "It is 40, or 41."),
    models: { judge: scripted("FAIL: it hedges.") },
    agents: { judge: { instructions: "Judge.", model: "judge" } },
    tools: { a: tool, b: tool },
  });
  const folder = scratchFolder();
  const broken = {
    status: "failed",
    result: 1,
    reply: "^No",
    called: ["c"],
    neverCalled: ["a"],
    order: ["b", "a"],
    grounded: true,
    code: "check.mjs",
    judge: { agent: "judge", question: "Is it firm?" },
  };
  const kept = { status: "completed", reply: "40", called: ["b"], neverCalled: ["c"], order: ["a", "b"] };
  writeFileSync(join(folder, "check.mjs"), 'export default (run) => run.steps.length < 3 || "too long";');
  writeFileSync(
    join(folder, "suite.jsonl"),
    [broken, kept].map((expected) => JSON.stringify({ agent: "agent", goal: "Go.", expect: expected })).join("\n"),
  );

  const { report } = await evaluating(api, folder, "suite.jsonl");
  expect(report.cases.map(({ candidate }) => candidate[0].failed)).toEqual([
    [...Object.keys(broken).slice(0, -1), "judge (a model)"],
    [],
  ]);
  expect(report.candidate.traceability).toBe(0.5);
});

test("an evaluation fails when its model refuses, and leaves out erased tasks", async () => {
  const broken = { complete: () => Promise.reject(Object.assign(new Error("Bad key."), { status: 401 })) };
  const api = await launch({ model: scripted("Done."), models: { broken } });
  for (const subject of ["gone", "here"]) await api.until(await api.start({ subject }), "COMPLETED");
  await erase(api, "gone");
  expect(await evaluating(api, ROOT, "--agent", "agent", "--model", "broken")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/erased: 1.*cannot go on.*Bad key/s),
  });
});

test("an evaluation tells a fork that diverged from one that failed", async () => {
  const api = await launch({
    model: scripted(asks(["look", { far: false }]), "Seen."),
    models: { other: scripted(asks(["look", { far: true }]), "Seen.") },
    tools: { look: { input: { type: "object" }, effect: "read", run: () => "Here." } },
  });
  await api.until(await api.start(), "COMPLETED");
  const folder = scratchFolder();
  await evaluating(api, folder, "--agent", "agent", "--model", "other", "--junit", "report.xml");
  expect(readFileSync(join(folder, "report.xml"), "utf8")).toContain("it diverged, and is not COMPLETED");
});

test("an evaluation whose model has no price for a budget in usd says so, and judges nothing", async () => {
  const api = await launch({
    model: { ...scripted("Done."), price: { input: 1, output: 1 } },
    models: { unpriced: scripted("Done.") },
    agent: { budget: { usd: 1 } },
  });
  await api.until(await api.start(), "COMPLETED");
  expect(await evaluating(api, ROOT, "--agent", "agent", "--model", "unpriced")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/cannot go on.*has no price.*Nothing was judged/s),
  });
});

test("an evaluation that meets a spend cap says so, and judges nothing", async () => {
  const api = await launch({ model: scripted("Done."), spend: { month: { tokens: 100 } } });
  await api.until(await api.start(), "COMPLETED");
  expect(await evaluating(api, ROOT, "--agent", "agent")).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/cannot go on.*cap of 100 tokens.*Nothing was judged/s),
  });
});
