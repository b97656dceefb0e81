import { expect, test } from "vitest";
import { evaluationEvents, evaluationStream, reportOn } from "../../../src/domain/evaluation/report.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { dumpOf, erase, eventsWhere, exported, verifyLog } from "../../support/audit.ts";
import { compared } from "../../support/forks.ts";
import { scripted } from "../../support/scripted-model.ts";
import { onTrigger } from "../../support/triggers.ts";

const reportWith = (cases) => ({
  ...reportOn([]),
  cases: cases.map(([name, task]) => ({ name, regressed: false, baseline: [], candidate: [{ task, failed: [] }] })),
});
const caseNames = async (api) =>
  (await api.query("{ evaluations { nodes { report } } }")).evaluations.nodes.map(({ report }) =>
    report.cases.map(({ name }) => name),
  );

test("an erasure takes the subject's evaluation cases and triggers, and their tasks cannot be compared", async () => {
  const api = await launch({ model: scripted(({ messages }) => messages[1].content.split("\n")[0]) });
  const run = async (input) => (await api.until(await api.start(input), "COMPLETED")).id;
  const [first, second, bo, nobody] = await Promise.all(
    [{ subject: "ana", goal: "One." }, { subject: "ana", goal: "Two." }, { subject: "bo" }, {}].map(run),
  );
  const cases = [
    ["Anastasia asks twice", first],
    ["Bodhi asks", bo],
    ["Anyone asks", nobody],
    ["Anastasia asks again", second],
  ];
  await api.query('mutation ($report: JSON!) { recordEvaluation(name: "first", report: $report) { name } }', {
    report: reportWith(cases),
  });
  const create = (name, subject, more = {}) =>
    api.query("mutation ($input: CreateTriggerInput!) { createTrigger(input: $input) { name } }", {
      input: { name, subject, agent: "agent", goal: "Remind them.", cron: "0 9 1 1 *", ...more },
    });
  await Promise.all([create("yearly", "ana"), create("paused", "ana"), create("passed-on", "ana")]);
  await create("passed-on", "bo", { replace: true });
  await onTrigger(api, "pause", "paused");
  expect(await caseNames(api)).toEqual([cases.map(([name]) => name)]);
  expect(await compared(api, first, second)).toMatchObject({ identical: false });
  expect((await exported(api, { what: "subject", subject: "ana" })).text).toContain("Anastasia asks twice");

  await erase(api, "ana");
  expect(await caseNames(api)).toEqual([["(erased)", "Bodhi asks", "Anyone asks", "(erased)"]]);
  expect((await api.query("{ triggers { nodes { name } } }")).triggers.nodes).toEqual([{ name: "passed-on" }]);
  expect(await eventsWhere(api, { text: "Anastasia" })).toEqual([]);
  expect((await exported(api, { what: "events" })).text + (await dumpOf(api.stores))).not.toContain("Anastasia");
  for (const other of [second, bo])
    await expect(compared(api, other, first)).rejects.toMatchObject(refusal("CONFLICT", "cannot be compared"));
  expect(await verifyLog(api, { deep: true })).toMatchObject({ ok: true });

  await api.app.core.log.appendFirst(evaluationEvents, evaluationStream("unsplit"), {
    type: "EvaluationRecorded",
    data: { cases: 2, regressions: 0 },
    content: { name: "unsplit", report: reportWith(cases.slice(0, 2)) },
    at: Date.now(),
    actor: { id: "admin" },
  });
  expect((await caseNames(api)).at(-1)).toEqual(["(erased)", "Bodhi asks"]);
});

test("a check's message is kept under its run's key, and is erased with it", async () => {
  const api = await launch({ model: scripted("Done.") });
  const [ana, bo] = await Promise.all(
    ["ana", "bo"].map(async (subject) => (await api.until(await api.start({ subject }), "COMPLETED")).id),
  );
  const failing = (id, message) => ({
    name: id,
    regressed: true,
    baseline: [],
    candidate: [{ task: id, failed: ["result"], messages: { result: message } }],
  });
  const record = (name) =>
    api.query(`mutation ($report: JSON!) { recordEvaluation(name: "${name}", report: $report) { name } }`, {
      report: { ...reportOn([]), cases: [failing(ana, "its result is Anastasia"), failing(bo, "its result is Bodhi")] },
    });
  const messages = async () =>
    (await api.query("{ evaluations { nodes { report } } }")).evaluations.nodes.flatMap(({ report }) =>
      report.cases.map(({ candidate }) => candidate[0].messages?.result),
    );
  await record("before");
  expect(await messages()).toEqual(["its result is Anastasia", "its result is Bodhi"]);

  await erase(api, "ana");
  await record("after");
  expect(await messages()).toEqual([undefined, "its result is Bodhi", undefined, "its result is Bodhi"]);
  expect(await dumpOf(api.stores)).not.toContain("Anastasia");
});
