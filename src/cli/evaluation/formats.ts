import type { EvalReport, GradedCase } from "../../domain/evaluation/report.ts";
import { indented, printable, sectioned, table } from "../core/output.ts";

const percent = (share: number) => `${Math.round(share * 100)}%`;

const MEASURES: [label: string, key: keyof EvalReport["candidate"], show: (value: number) => string][] = [
  ["Runs", "runs", String],
  ["Success", "success", percent],
  ["All runs of a case pass", "allPassed", percent],
  ["Spread of steps", "stepSpread", (value) => value.toFixed(2)],
  ["Tool sequences a case", "sequences", (value) => value.toFixed(2)],
  ["Traceability", "traceability", percent],
  ["Tokens a run", "tokens", (value) => value.toFixed(0)],
  ["Cost a run", "costUsd", (value) => `$${value.toFixed(4)}`],
  ["Seconds a run", "seconds", (value) => value.toFixed(1)],
];

function problemsOf({ candidate }: GradedCase): string[] {
  return [
    ...new Set(
      candidate.flatMap(({ failed }) => Object.entries(failed).map(([check, problem]) => `${check}: ${problem}`)),
    ),
  ];
}

export function reportText(report: EvalReport, graded: GradedCase[]): string {
  const measures = MEASURES.map(([label, key, show]) => [
    label,
    ...[report.baseline[key], report.candidate[key]].map((value) => (value === null ? "" : show(value))),
  ]);
  const failing = (regressed: boolean) =>
    graded
      .filter((each, index) => report.cases[index]?.regressed === regressed && problemsOf(each).length > 0)
      .map((each) => {
        const failed = each.candidate.find((run) => Object.keys(run.failed).length > 0)?.run.id;
        const look = each.baseline[0] ? `perdure diff ${each.baseline[0].run.id} ${failed}` : `perdure show ${failed}`;
        return `${each.name}\n${indented([...problemsOf(each), look].join("\n"))}`;
      })
      .join("\n");
  const recurring = report.recurring.map(({ tools, runs, passed, after }) => [
    tools.join(" > "),
    `${runs} runs, ${passed} passed`,
    `after ${Object.entries(after)
      .map(([cause, count]) => `${cause} (${count})`)
      .join(", ")}`,
  ]);
  return `${table([["", "BASELINE", "CANDIDATE"], ...measures])}\n\n${sectioned({ "Recurring behaviour": table(recurring), "Failed, as the baseline did": failing(false), Regressions: failing(true) })}`.trimEnd();
}

const xml = (text: string) =>
  printable(text.toWellFormed()).replace(/[&<>"\n\uFFFE\uFFFF]/g, (found) =>
    found < "\uFFFE" ? `&#${found.charCodeAt(0)};` : "",
  );

export function junitText(name: string, report: EvalReport, graded: GradedCase[]): string {
  const cases = graded.map((each, index) => {
    const problems = xml(problemsOf(each).join("\n"));
    const body = report.cases[index]?.regressed
      ? `<failure message="${problems}"/>`
      : problems && `<skipped message="As the baseline: ${problems}"/>`;
    return `  <testcase classname="perdure" name="${xml(each.name)}">${body}</testcase>\n`;
  });
  const failures = report.cases.filter(({ regressed }) => regressed).length;
  return `<?xml version="1.0" encoding="UTF-8"?>\n<testsuite name="${xml(name)}" tests="${cases.length}" failures="${failures}">\n${cases.join("")}</testsuite>\n`;
}
