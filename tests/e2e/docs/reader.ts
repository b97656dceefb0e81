import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { withEmptyDatabase } from "../../support/data-folders.ts";
import { migratedDatabase } from "../../support/databases.ts";
import { isWalkthrough, ROOT, samplesOf } from "../../support/manual.ts";
import { BIN, SHORT_LIFE, spawnProgram } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";

/** The real command, except that a server takes a free port. */
const PERDURE = `#!/bin/sh
[ "$1" = serve ] && exec "${process.execPath}" ${SHORT_LIFE.join(" ")} "${BIN}" "$@" --port 0
exec "${process.execPath}" "${BIN}" "$@"
`;

/** What a page means by "start `perdure serve`". */
const START_SERVER = {
  code: "perdure serve > server.out 2> server.log &\nuntil grep -qs listening server.out; do kill -0 $! || break; sleep 0.1; done\n",
};

/** Any other example only calls its server, which then shares the run's Postgres. */
const USES_THE_STORES = /perdure (backup|restore|rotate-master-key|migrate-log|doctor)/;

/** A reader is slower than a task, but a test is not. It repeats a block that only looks, until the task has got there. */
const ONLY_LOOKS = /^((perdure (show|tasks|calls|triggers|trigger show|memory forget .* --dry-run)|cat \S+$).*\n)+$/m;

/** Output without what differs from one run to the next. */
const normalised = (output) =>
  output
    .replace(/^.*\d+ (Killed|Terminated).*\n/gm, "")
    .replace(/\b[\da-f]{8}-[\da-f-]{27}\b|\bt?[\da-f]{12,}\b/g, "ID")
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z?|\d\d:\d\d:\d\d\.\d+/g, "TIME")
    .replace(/127\.0\.0\.1:\d+/g, "ADDRESS")
    .replace(/\S*\/(?=\.perdure\/|restored\/)/g, "")
    .replace(/\d+(?= (tokens|events|bytes))|(?<=[Ss]eal |the last )\d+/g, "N")
    .replace(/\b[\d.]+ m?s\b/g, "DURATION")
    .replace(/ +/g, " ")
    .replace(/^ | $/gm, "")
    .trim();

/** Matches the whole of a block's output. A line of three dots stands for any lines. */
function patternOf(shown) {
  const escaped = normalised(shown).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(`^${escaped.replace(/\n?^\\\.\\\.\\\.$\n?/gm, "[^]*")}$`);
}

/** One bash for a whole page, so that its variables and background jobs carry on from block to block. */
function openShell(cwd, sharesPostgres) {
  const bin = join(scratchFolder(), "bin");
  mkdirSync(bin);
  writeFileSync(join(bin, "perdure"), PERDURE, { mode: 0o755 });
  const bash = spawnProgram("bash", [], { cwd, env: { PATH: `${bin}:${process.env.PATH}` }, detached: true });
  onTestFinished(async () => {
    // Bash leads a process group of its own, which holds all that the page started. A server drains on SIGTERM, and would
    // meanwhile connect again to a database that the next test is about to take.
    process.kill(-bash.child.pid, sharesPostgres ? "SIGKILL" : "SIGTERM");
    await bash.exited;
  });
  bash.child.stdin.write("exec 2>&1; trap 'echo \"@failed $BASH_COMMAND\"' ERR\n");

  let start = 0;
  const printed = () => bash.stdout.slice(start);
  return {
    /** What has been printed since the last block began. */
    output: () => normalised(printed().replace(/@(done|failed).*\n/g, "")),
    failures: () => printed().match(/(?<=@failed ).*/g) ?? [],
    forgetOutput() {
      start = bash.stdout.length;
    },
    async run(code) {
      this.forgetOutput();
      const script = code.replaceAll("http://127.0.0.1:4000", "$(cat .perdure/server-url)");
      bash.child.stdin.write(`{ ${script}} </dev/null; echo @done\n`);
      await expect.poll(printed, { message: code }).toContain("@done");
    },
  };
}

/**
 * Does what a page tells its reader to do, in an empty folder. It saves each block that names a file, and runs each shell
 * block. A text block is what must have been printed since the block before it. Without one, no command may fail.
 */
export async function follow(page) {
  const cwd = join(scratchFolder(), "project");
  for (const folder of [cwd, join(cwd, "../node_modules")]) mkdirSync(folder);
  symlinkSync(ROOT, join(cwd, "../node_modules/perdure"));
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  const samples = samplesOf(page).filter(isWalkthrough);
  // A page that starts its own server, as the tutorial does, shows a first start from nothing.
  let hasServer = samples.some(({ code }) => /^perdure serve/m.test(code));
  const isEmbedded = hasServer || samples.some(({ language, code }) => language === "sh" && USES_THE_STORES.test(code));
  const variables = isEmbedded ? "" : `DATABASE_URL=${await migratedDatabase("postgres")} `;
  const shell = openShell(cwd, !isEmbedded);

  for (const [index, { language, code, file, place }] of samples.entries()) {
    if (file) {
      shell.forgetOutput();
      writeFileSync(join(cwd, file), code);
    } else if (language === "sh") {
      if (!hasServer && isEmbedded) withEmptyDatabase(cwd);
      if (!hasServer) await shell.run(variables + START_SERVER.code);
      hasServer = true;
      await shell.run(code);
      if (samples[index + 1]?.language !== "text") expect(shell.failures(), `${place}\n${shell.output()}`).toEqual([]);
    } else if (language === "text") {
      const before = samples[index - 1].code;
      const pattern = patternOf(code);
      const output = async () => {
        if (!pattern.test(shell.output()) && ONLY_LOOKS.exec(before)?.[0] === before) await shell.run(before);
        return shell.output();
      };
      await expect.poll(output, { message: place }).toMatch(pattern);
    }
  }
}
