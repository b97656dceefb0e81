import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { dumpOf, erase, eventsWhere, sealLog } from "../../support/audit.ts";
import { command, serveHere } from "../../support/command.ts";
import { withEmptyDatabase } from "../../support/data-folders.ts";
import { recalled, remember } from "../../support/memory.ts";
import { perdureExits } from "../../support/process.ts";
import { scratchStores } from "../../support/scratch.ts";
import { serveShop, shopFolder } from "../../support/shop.ts";
import { sql } from "../../support/sql.ts";

test("an erasure that is killed midway is finished by the next server", async () => {
  const [folder, stores] = [shopFolder(), await scratchStores()];
  const first = await serveShop(folder, stores);
  const id = await first.api.start({ agent: "refunds", goal: "A zebrafish.", subject: "customer-1" });
  await first.api.until(id, "APPROVAL");
  erase(first.api, "customer-1").catch(() => {});
  await expect
    .poll(() => sql(stores.DATABASE_URL, "select from perdure_keys.subjects where lookup <> 'deployment'"))
    .toEqual([]);
  first.child.kill("SIGKILL");
  const { api } = await serveHere(folder, stores);
  await expect
    .poll(() => eventsWhere(api, { type: ["SubjectErased"] }), { interval: 200 })
    .toMatchObject([{ data: { tasks: 1 } }]);
  expect((await dumpOf(stores)) + first.stderr).not.toMatch(/zebrafish|customer-1/);
});

test("the command line explains, exports, verifies, backs up while serving, restores and rotates the master key", {
  timeout: 120_000,
}, async () => {
  const cwd = withEmptyDatabase(shopFolder());
  const server = await serveHere(cwd);
  const options = { cwd, env: { PERDURE_TOKEN: "admin" } };
  const cli = (...args) => command(args, options);
  const said = async (...args) => (await cli(...args)).stdout;
  const id = await server.api.start({ agent: "refunds", goal: "Refund it.", subject: "customer-1" });
  const call = (await server.api.approve((await server.api.untilCall(id, "AWAITING_APPROVAL")).id)).id;
  await server.api.until(id, "COMPLETED");
  await remember(server.api, { agent: "chat", subject: null, text: "Kept." });
  const [why, calls, groups, keys] = await Promise.all([
    said("why", call),
    said("calls", "--tool", "refund", "--since", "7d"),
    said("events", "--decisions", "--by", "type"),
    said("signing-keys"),
    perdureExits(["export", "bundle", id, "--output", "task.jsonl"], options),
  ]);
  expect(why).toMatch(/Set off by\n.*TaskStarted by admin.*ToolCallApproved by admin.*Result\n {2}refund done/s);
  expect([calls, groups]).toEqual([expect.stringMatching(/1182.*admin\n$/), expect.stringMatching(/ModelReplied +2/)]);
  writeFileSync(join(cwd, "keys.pem"), keys.replaceAll("\n", "\r\n"));
  expect(await said("backup", "all.gz")).toMatch(/^Saved \d+ events/);
  expect((await cli("rotate-master-key")).stderr).toContain("Stop every server");
  await server.stop();
  expect(await said("verify", "--bundle", "task.jsonl", "--key", "keys.pem")).toContain(`Intact: task ${id}`);
  // Windows PowerShell's ">" writes UTF-16.
  for (const file of ["task.jsonl", "keys.pem"])
    writeFileSync(join(cwd, file), `\uFEFF${readFileSync(join(cwd, file), "utf8")}`, "utf16le");
  expect(await said("verify", "--bundle", "task.jsonl", "--key", "keys.pem")).toContain(`Intact: task ${id}`);

  writeFileSync(join(cwd, "cut.gz"), readFileSync(join(cwd, "all.gz")).subarray(0, -200));
  expect(await cli("restore", "cut.gz", "--data", "new", "--master-key-file", ".perdure/master-key")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Nothing was restored"),
  });
  expect(await said("restore", "all.gz", "--data", "new")).toMatch(/^Restored/);
  const old = readFileSync(join(cwd, "new/master-key"), "utf8");
  expect(await said("rotate-master-key", "--data", "new")).toContain("Wrapped 4 keys");
  expect(readFileSync(join(cwd, "new/master-key"), "utf8")).not.toBe(old);
  const restored = await serveHere(cwd, {}, { data: "new" });
  expect(
    (await restored.api.query('{ tasks(filter: { subject: "customer-1" }) { nodes { goal } } }')).tasks.nodes,
  ).toEqual([{ goal: "Refund it." }]);
  expect(await recalled(restored.api, "kept", { agent: "chat", subject: null })).toEqual(["Kept."]);
  const { number } = await sealLog(restored.api);
  expect(await said("verify", "--deep", "--data", "new")).toMatch(
    new RegExp(`^Intact: .* Seal ${number} .* read models agree`),
  );
  expect((await cli("erase", "customer-1", "--data", "new")).code).toBe(2);
  expect(await said("erase", "customer-1", "--yes", "--data", "new")).toMatch(/was completed.*Tasks: 1/);
});
