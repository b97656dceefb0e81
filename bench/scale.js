// The runtime under each kind of load, through the public API. docs/performance.md has the method.
import { parseArgs } from "node:util";
import { subscribers } from "./scale/crowds.js";
import { longTask, storage } from "./scale/history.js";
import { idleSubscribers } from "./scale/idle.js";
import { limits } from "./scale/limits.js";
import { processes } from "./scale/processes.js";
import { crowd, rebuild } from "./scale/releases.js";
import { tenantLists, turns } from "./scale/tenants.js";
import { gateway, longWorkflow } from "./scale/workflows.js";
import { startPostgres } from "./support/postgres.js";

const PARTS = {
  longTask,
  longWorkflow,
  gateway,
  storage,
  rebuild,
  subscribers,
  idleSubscribers,
  crowd,
  processes,
  limits,
  turns,
  tenantLists,
};
const { positionals } = parseArgs({ allowPositionals: true });
const stray = positionals.find((name) => !PARTS[name]);
if (stray) throw new Error(`There is no part "${stray}". The parts are: ${Object.keys(PARTS).join(", ")}.`);

const postgres = await startPostgres();
try {
  for (const name of positionals.length > 0 ? positionals : Object.keys(PARTS)) {
    console.log(name);
    console.table(await PARTS[name]({ DATABASE_URL: await postgres.database(name.toLowerCase()) }, postgres));
  }
} finally {
  await postgres.stop();
}
