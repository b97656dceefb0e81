import { writeFile } from "node:fs/promises";
import { basename, dirname } from "node:path";
import type { Command } from "commander";
import { isJsonObject } from "../../domain/core/json.ts";
import { isoTime } from "../../domain/core/time.ts";
import { reportOn } from "../../domain/evaluation/report.ts";
import { caseSchema, suiteSchema } from "../../domain/evaluation/suite.ts";
import { Client } from "../core/client.ts";
import { checked, itemsOf, readDataFile } from "../core/data-files.ts";
import { CommandFailure } from "../core/failure.ts";
import { type ForkTools, RecordEvaluationDocument } from "../core/operations.ts";
import { clientCommand, oneOf, positiveNumber, wholeNumber } from "../core/options.ts";
import { printNotice, printResult } from "../core/output.ts";
import { type HistoryOptions, historyFrom, withHistoryFilter } from "../forks/compare.ts";
import { type CandidateOptions, candidateFrom, withCandidate } from "../forks/fork.ts";
import type { EvalPlan } from "./evaluator.ts";
import { evaluate } from "./evaluator.ts";
import { junitText, reportText } from "./formats.ts";

interface Options extends HistoryOptions, CandidateOptions {
  runs: number;
  concurrency: number;
  tools?: ForkTools;
  maxUsd?: number;
  maxTokens?: number;
  resume?: string;
  junit?: string;
}

export function addEval(program: Command): void {
  withHistoryFilter(
    withCandidate(
      clientCommand(program, "eval [suite]", "try a change on a suite, or on past tasks; exits 1 on a regression"),
    ),
  )
    .option(
      "--tools <mode>",
      "recorded or simulated, for past tasks; default: recorded",
      oneOf(["RECORDED", "SIMULATED"]),
    )
    .option("--runs <count>", "how often each case runs", wholeNumber(1, 100), 1)
    .option("--concurrency <count>", "how many run at once", wholeNumber(1, 100), 4)
    .option("--max-usd <amount>", "start no more runs once this much is spent", positiveNumber)
    .option("--max-tokens <count>", "start no more runs once this much is spent", positiveNumber)
    .option("--resume <name>", "continue an evaluation that was stopped")
    .option("--junit <file>", "also write a JUnit report")
    .action(run);
}

async function casesIn(file: string, agent: string | undefined): Promise<EvalPlan["cases"]> {
  const values = await readDataFile(file);
  const [first] = values;
  const suite =
    first && isJsonObject(first.value) && "cases" in first.value
      ? checked(file, first, suiteSchema)
      : { cases: values.flatMap(itemsOf).map((each) => checked(file, each, caseSchema)) };
  const cases = suite.cases.map((each, index) => ({
    ...each,
    name: each.name ?? each.task ?? `case ${index + 1}`,
    agent: agent ?? each.agent ?? suite.agent,
    expect: (suite.expect ?? each.expect) && { ...suite.expect, ...each.expect },
  }));
  const odd = cases.find(
    (each, index) => (each.goal && !each.agent) || cases.findIndex(({ name }) => name === each.name) < index,
  );
  if (odd)
    throw new CommandFailure(
      `${file}: "${odd.name}" ${odd.goal && !odd.agent ? "has a goal and no agent" : "is the name of two cases"}.`,
    );
  return cases;
}

async function run(file: string | undefined, options: Options, command: Command): Promise<void> {
  const { runs, concurrency, tools, resume: name = Date.now().toString(36) } = options;
  if (!/^[\da-z]{8,9}$/.test(name)) command.error("error: --resume takes the name that the evaluation printed");
  if (file === undefined && options.agent === undefined)
    command.error("error: give a suite, or --agent to use that agent's past tasks");
  // The name encodes the start time, so a resumed evaluation leaves out the tasks that came since.
  const past = async () =>
    (await historyFrom(options, isoTime(Number.parseInt(name, 36)))).map(({ id }) => ({ name: id, task: id }));
  const cases = file === undefined ? await past() : await casesIn(file, options.agent);
  if (cases.length === 0) throw new CommandFailure("There is no case to run.");
  const client = await Client.connect(options);
  printNotice(`Evaluation ${name}: ${cases.length} cases. If it stops, add --resume ${name}.`);
  const limits = { usd: options.maxUsd, tokens: options.maxTokens };
  const candidate = await candidateFrom(options);
  const graded = await evaluate(client, {
    name,
    cases,
    folder: dirname(file ?? "."),
    candidate,
    tools,
    runs,
    concurrency,
    limits,
  });
  const suite = file === undefined ? `past tasks of ${options.agent}` : basename(file);
  const report = { suite, change: candidate, ...reportOn(graded) };
  if (options.junit) await writeFile(options.junit, junitText(name, report, graded));
  printResult(options, { name, ...report }, () => reportText(report, graded));
  await client.request(RecordEvaluationDocument, { name, report });
  const regressions = report.cases.filter(({ regressed }) => regressed).length;
  if (regressions > 0) throw new CommandFailure(`${regressions} of ${cases.length} cases regressed.`);
}
