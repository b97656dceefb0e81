// The long form of tests/stress/whole.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { availableParallelism } from "node:os";
import { Option, program } from "commander";
import { wholeNumber } from "../dist/cli/core/options.js";

const { store, seed, seeds, jobs } = program
  .name("npm run test:whole --")
  .addOption(new Option("--store <store>", "where the log is").choices(["postgres", "eventstore"]).default("postgres"))
  .option("--seed <number>", "the first seed", wholeNumber(0, 1_000_000), 1)
  .option("--seeds <count>", "how many seeds to run", wholeNumber(1), 200)
  .option("--jobs <count>", "how many to run at once", wholeNumber(1), availableParallelism() + 1)
  .parse()
  .opts();

const all = Array.from({ length: seeds }, (_, index) => seed + index);

async function runShare(job) {
  const share = all.filter((_, index) => index % jobs === job);
  const args = [
    "node_modules/vitest/vitest.mjs",
    "run",
    "--project",
    `stress-${store}`,
    "--reporter",
    "verbose",
    "tests/stress/whole",
  ];
  const env = { ...process.env, TEST_WHOLE_SEEDS: JSON.stringify(share) };
  const [code] = await once(spawn(process.execPath, args, { stdio: "inherit", env }), "exit");
  return code;
}

const codes = await Promise.all(Array.from({ length: Math.min(jobs, seeds) }, (_, job) => runShare(job)));
process.exitCode = codes.every((code) => code === 0) ? 0 : 1;
