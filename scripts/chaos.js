// The long form of tests/stress/chaos.
import { spawnSync } from "node:child_process";
import { Option, program } from "commander";
import { wholeNumber } from "../dist/cli/core/options.js";

const { store, connection, ...sizes } = program
  .name("npm run chaos --")
  .addOption(
    new Option("--store <store>", "where the log is; default: each in turn").choices(["postgres", "eventstore"]),
  )
  .addOption(
    new Option("--connection <way>", "how Postgres is reached; default: by PgBouncer if it has the log").choices([
      "pgbouncer",
      "direct",
    ]),
  )
  .option("--tasks <count>", "tasks to run", wholeNumber(1), 500)
  .option("--faults <count>", "faults to inflict", wholeNumber(1), 100)
  .option("--seed <number>", "decides the faults, their order and the tasks", wholeNumber(0, 1_000_000), 1)
  .parse()
  .opts();

const settings = JSON.stringify({ stores: store ? [store] : ["postgres", "eventstore"], ...sizes });
const args = ["node_modules/vitest/vitest.mjs", "run", "--project", "stress-chaos"];
const env = { ...process.env, TEST_CHAOS: settings, ...(connection && { TEST_CONNECTION: connection }) };
process.exitCode = spawnSync(process.execPath, args, { stdio: "inherit", env }).status ?? 1;
