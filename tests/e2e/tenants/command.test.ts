import { join } from "node:path";
import { expect, test } from "vitest";
import { backUp, restore, rotateMasterKey } from "../../../src/app.ts";
import { DataFolder } from "../../../src/infra/core/data-folder.ts";
import { launch } from "../../support/app.ts";
import { verifyLog } from "../../support/audit.ts";
import { command } from "../../support/command.ts";
import { scratchDatabase } from "../../support/databases.ts";
import { postgresStores, scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";
import { eraseTenant, first, setLimits, tenantTokens, travelDesk } from "../../support/tenants.ts";

const parts = { model: { ...scripted("Done."), price: { input: 10_000, output: 0 } }, auth: tenantTokens("acme") };

test("the command acts in a tenant, lists tenants, sets their limits and erases one", async () => {
  const api = await launch(parts);
  const run = async (...args) =>
    (await command(args, { env: { PERDURE_URL: api.url, PERDURE_TOKEN: "admin" } })).stdout;
  await Promise.all([run("run", "agent", "Go.", "--tenant", "Müller & Söhne"), api.start({ tenant: "acme" })]);
  await setLimits(api, "acme", "spend: { day: { usd: 5 } }");
  const [tasks, limited] = await Promise.all([
    run("tasks"),
    run("tenant", "limit", "acme", "--concurrency", "3", "--month-tokens", "9000"),
  ]);
  expect(tasks).toMatch(/^ID +TENANT +AGENT.*Müller & Söhne +agent +COMPLETED/s);
  expect(limited).toMatch(/acme +3 +\d of 5 usd a day, \d+ of 9000 tokens a month/);
  expect(await run("tenant", "erase", "Müller & Söhne", "--yes")).toContain("Tasks: 1.");
  expect(JSON.parse(await run("tenants", "--json")).map(({ name }) => name)).toEqual(["acme"]);
});

test("with an end user's token, the command confirms a call, corrects a memory, closes, exports and erases", async () => {
  const api = await launch(travelDesk({ notifications: {} }));
  const run = async (...args) => {
    const { code, stdout, stderr } = await command(args, { env: { PERDURE_URL: api.url, PERDURE_TOKEN: "acme-ana" } });
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    return stdout;
  };
  const ana = api.as("acme-ana");
  const [task, chat] = [await ana.start({ goal: "Lisbon" }), await ana.start({ goal: "chat", conversation: true })];
  await Promise.all([api.until(task, "APPROVAL"), api.until(chat, "INPUT")]);
  const [calls, memories] = await Promise.all([run("calls"), run("memory", "list", "agent", "--json")]);
  expect(calls).toMatch(/book +AWAITING_APPROVAL \(0 of 1, for the user to confirm\) +\{"word":"Lisbon"\}\s*$/);
  const [approved, closed] = await Promise.all([
    run("approve", `${task}.2.0`),
    run("close", chat),
    run("memory", "correct", JSON.parse(memories)[0].id, "Goes by train."),
  ]);
  expect(approved + closed).toMatch(/^book .*: PENDING\n.*: (QUEUED|COMPLETED)/);
  const [tasks, exported] = await Promise.all([run("tasks"), run("export", "subject", "ana")]);
  expect(tasks).toContain(chat);
  expect(exported).toContain("Goes by train.");
  expect(await run("erase", "ana", "--yes")).toContain("Tasks: 2.");
});

test("tenants and their subjects outlast a backup and a new master key, and an erased one stays erased", async () => {
  const { DATABASE_URL } = await postgresStores();
  const api = await launch(parts, { DATABASE_URL });
  for (const tenant of ["acme", "globex"]) await api.until(await api.start({ tenant, subject: "ana" }), "COMPLETED");
  await setLimits(api, "acme", "concurrency: 4");
  await eraseTenant(api, "globex");
  await api.app.stop();
  await rotateMasterKey({ DATABASE_URL }, api.folder);
  const [file, environment] = [join(scratchFolder(), "all.gz"), { DATABASE_URL: await scratchDatabase() }];
  await backUp({ DATABASE_URL }, api.folder, file);
  const folder = new DataFolder(scratchFolder());
  await restore(environment, folder, file, { ask: () => api.folder.read("master-key") });

  const later = await launch(parts, environment, { folder });
  expect(await first(later.as("acme-ana"), "{ tasks { nodes { goal tenant } } }")).toEqual({
    nodes: [{ goal: "Do the work.", tenant: "acme" }],
  });
  expect(await first(later, "{ tenants { nodes { name concurrency } } }")).toEqual({
    nodes: [{ name: "acme", concurrency: 4 }],
  });
  expect(await verifyLog(later, { deep: true })).toMatchObject({ ok: true });
});
