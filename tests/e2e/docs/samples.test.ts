import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildSchema, parse, validate } from "graphql";
import { expect, test } from "vitest";
import { parse as parseYaml } from "yaml";
import { createProgram } from "../../../src/cli/program.ts";
import { suiteSchema } from "../../../src/domain/evaluation/suite.ts";
import * as library from "../../../src/index.ts";
import { loadConfigFile } from "../../../src/infra/config-file/file.ts";
import { isWalkthrough, PAGES, proseOf, ROOT, read, SAMPLES, samplesOf, TUTORIAL } from "../../support/manual.ts";
import { spawnProgram } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";

/** What checks a sample. A new kind of sample needs a line here, and a test. */
function kindOf(sample) {
  const { page, language, file } = sample;
  if (file === "suite.yaml") return "suite";
  if (language === "ts" || language === "yaml") return "config";
  if (language === "tsx") return "program";
  if (["sh", "graphql", "ini"].includes(language)) return language;
  if (isWalkthrough(sample) && (language === "text" || file)) return "walkthroughs.test.ts";
  if (page === "docs/guides/test-an-agent.md" && language === "js") return "../forks/testing.test.ts";
  if (page === "docs/guides/evaluate-a-change.md" && language === "text") return "../forks/eval.test.ts";
  return undefined;
}

const samples = (kind) => SAMPLES.filter((sample) => kindOf(sample) === kind);

test("no sample goes unchecked", () => {
  expect(samples(undefined).map(({ place }) => place)).toEqual([]);
  // Each of these tests takes the first such sample of its page.
  expect([samples("../forks/testing.test.ts").length, samples("../forks/eval.test.ts").length]).toEqual([1, 1]);
  // A block that is indented, or fenced in another way, would not be found at all.
  expect(PAGES.filter((page) => /```|~~~/.test(proseOf(page)))).toEqual([]);
});

/** Loading a config connects to nothing. This value fits a variable that holds an address, and one that holds a secret. */
const NOWHERE = "http://127.0.0.1:9/v1";

/** A project with the packages that the samples import beside Perdure. */
function newProject() {
  const folder = scratchFolder();
  mkdirSync(join(folder, "node_modules"));
  for (const scope of ["@types", "@ai-sdk", "ai", "@ag-ui", "@modelcontextprotocol"])
    symlinkSync(join(ROOT, "node_modules", scope), join(folder, "node_modules", scope));
  return folder;
}

/** Loads a sample as `perdure serve` would, with the variables and folders that it names. */
function load({ language, code }) {
  const folder = newProject();
  const file = join(folder, `perdure.config.${language}`);
  writeFileSync(file, code);
  for (const name of code.match(/(?<=(from|files): \.\/)\w+/g) ?? []) mkdirSync(join(folder, name));
  const variables = (code.match(/(?<=\$\{)[A-Z_]+(?=\})/g) ?? []).map((name) => [name, NOWHERE]);
  return loadConfigFile(file, library, { OPENAI_BASE_URL: NOWHERE, ...Object.fromEntries(variables) });
}

test.for(samples("config"))("the config at $place loads", async (sample) => {
  await expect(load(sample)).resolves.toHaveProperty("deployment");
});

test("the samples define triggers of every kind", async () => {
  const loaded = await Promise.all(
    samples("config")
      .filter(({ code }) => code.includes("triggers:"))
      .map(load),
  );
  const kinds = loaded.flatMap(({ deployment }) => [...deployment.triggers.values()].map(({ rules }) => rules.kind));
  expect(new Set(kinds)).toEqual(new Set(["CRON", "INTERVAL", "ONCE", "FILES", "URL", "TASK_END", "WEBHOOK"]));
});

test("the TypeScript samples pass the type check of a new project", async () => {
  const cwd = newProject();
  symlinkSync(ROOT, join(cwd, "node_modules/perdure"));
  for (const { place, code } of SAMPLES.filter(({ language }) => language === "ts"))
    writeFileSync(join(cwd, `${place.replace(/\W/g, "-")}.ts`), code);
  for (const { place, code } of samples("program")) writeFileSync(join(cwd, `${place.replace(/\W/g, "-")}.tsx`), code);
  writeFileSync(join(cwd, "perdure.config.ts"), samplesOf("docs/guides/build-an-app.md")[0].code);
  const compilerOptions = {
    ...{ target: "es2023", module: "preserve", strict: true, skipLibCheck: true, types: ["node"] },
    ...{ jsx: "react-jsx", allowImportingTsExtensions: true },
  };
  writeFileSync(join(cwd, "tsconfig.json"), JSON.stringify({ compilerOptions }));

  const tsc = spawnProgram(join(ROOT, "node_modules/.bin/tsc"), ["--noEmit"], { cwd });
  expect([await tsc.exited, tsc.stdout]).toEqual([0, ""]);
});

test("the tutorial shows the config that init writes", () => {
  const shown = samples("config").find(({ page }) => page === TUTORIAL);
  expect(shown.code).toBe(read("examples/starter/perdure.config.ts"));
});

test.for(samples("suite"))("the suite at $place is valid", ({ code }) => {
  expect(suiteSchema.safeParse(parseYaml(code)).error).toBeUndefined();
});

test("every GraphQL operation fits the schema, also those inside scripts", () => {
  const schema = buildSchema(read("schema.graphql"));
  const embedded = SAMPLES.flatMap(({ code }) => code.match(/(?<=query"?: ")[^"]+/g) ?? []);
  const operations = [...samples("graphql").map(({ code }) => code), ...embedded];
  expect(operations.flatMap((operation) => validate(schema, parse(operation)))).toEqual([]);
});

/** The real command line, with nothing behind it. */
function inertProgram(command = createProgram()) {
  command.configureOutput({ writeErr() {} }).exitOverride();
  if (command.commands.length === 0) command.action(() => {});
  for (const each of command.commands) inertProgram(each);
  return command;
}

const WORD = String.raw`(?:"[^"]*"|'[^']*'|(?!2>)[^\s"'|&;<>()#]+)`;
const INVOCATION = new RegExp(String.raw`(?<=^|[\s(/])perdure(?:\.js)?(?! perdure| cat)((?: +${WORD})+)`, "gm");

/** The arguments of each `perdure` command in a script. A variable stands for a value that fits anywhere. */
const invocationsIn = (script) =>
  [...script.matchAll(INVOCATION)].map(([, words]) =>
    words.match(new RegExp(WORD, "g")).map((word) => word.replace(/^["']|["']$/g, "").replace(/^\$[A-Z_]+$/, "1")),
  );

test("every perdure command in a shell sample or a unit file is one that the command line takes", () => {
  const invocations = [...samples("sh"), ...samples("ini")].flatMap(({ place, code }) =>
    invocationsIn(code).map((words) => ({ place, words })),
  );
  const program = inertProgram();
  const problems = invocations.flatMap(({ place, words }) => {
    try {
      program.parse(words, { from: "user" });
      return [];
    } catch (error) {
      return [`${place}: perdure ${words.join(" ")}: ${error.message}`];
    }
  });
  expect(problems).toEqual([]);
  expect(invocations.length).toBeGreaterThan(100);
});

test("every perdure command that a sentence names exists, with its flags", () => {
  const program = createProgram();
  function exists(mention) {
    const words = mention.split(" ");
    let command = program;
    while (command?.commands.length > 0) {
      const name = words.shift();
      command = command.commands.find((each) => each.name() === name);
    }
    const flags = words.filter((word) => word.startsWith("--"));
    return command && flags.every((flag) => command.options.some(({ long }) => long === flag));
  }
  const groups = program.commands.filter(({ commands }) => commands.length > 0).map((each) => each.name());
  // "perdure seal 1", the first line of what a seal signs, passes as the command "seal".
  const mentions = PAGES.flatMap((page) => proseOf(page).match(/(?<=`perdure )[^`]+/g) ?? []);
  expect(mentions.filter((mention) => !groups.includes(mention) && !exists(mention))).toEqual([]);
});

test("every npm script that the manual names exists", () => {
  const { scripts } = JSON.parse(read("package.json"));
  const named = PAGES.flatMap((page) => read(page).match(/(?<=npm run )[\w:]+/g) ?? []);
  expect(named.filter((name) => !scripts[name])).toEqual([]);
});

test("bash can parse every shell sample", async () => {
  const bash = spawnProgram("bash", ["-n"], { cwd: ROOT });
  bash.child.stdin.end(
    samples("sh")
      .map(({ code }) => code)
      .join(""),
  );
  expect([await bash.exited, bash.stderr]).toEqual([0, ""]);
});
