import { existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findBinaries } from "../../../src/infra/stores/postgres/embedded/binaries.ts";
import { apiClient } from "../../support/api-client.ts";
import { withEmptyDatabase } from "../../support/data-folders.ts";
import { perdureExits, serve, writeConfig } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { serveShop, shopFolder } from "../../support/shop.ts";

const pidFileIn = (folder) => join(folder, ".perdure/postgres/cluster/postmaster.pid");
const postgresPid = (folder) => Number.parseInt(readFileSync(pidFileIn(folder), "utf8"), 10);

async function stop(server) {
  server.child.kill("SIGTERM");
  expect(await server.exited).toBe(0);
}

test("the embedded database keeps what was acknowledged through kills of the server and of itself", async () => {
  const folder = withEmptyDatabase(shopFolder());
  const first = await serveShop(folder);
  const id = await first.api.start({ agent: "refunds", subject: "customer-1" });
  first.child.kill("SIGKILL");
  await first.exited;

  const second = await serveShop(folder);
  const call = await second.api.untilCall(id, "AWAITING_APPROVAL");
  process.kill(postgresPid(folder), "SIGKILL");
  await expect.poll(() => second.api.approve(call.id)).toMatchObject({ approvals: [{ actor: "admin" }] });
  expect(await second.api.until(id, "COMPLETED")).toMatchObject({ subject: "customer-1" });
  await stop(second);
  expect(existsSync(pidFileIn(folder))).toBe(false);
});

test.runIf(process.platform === "linux")("a database whose supervisor was killed too is taken over", async () => {
  const folder = withEmptyDatabase(shopFolder());
  const first = await serveShop(folder);
  const id = await first.api.start();
  const supervisor = Number(/PPid:\s*(\d+)/.exec(readFileSync(`/proc/${postgresPid(folder)}/status`, "utf8"))[1]);
  process.kill(supervisor, "SIGKILL");
  first.child.kill("SIGKILL");
  await first.exited;
  const second = await serveShop(folder);
  expect(await second.api.task(id)).toMatchObject({ id });
  await stop(second);
});

test("without auth, the first start makes a private token that local commands find; a second server is refused", async () => {
  const folder = writeConfig(scratchFolder(), "agents: {}", "yaml");
  const server = await serve(folder);
  const tokenFile = join(folder, ".perdure/admin-token");
  expect(statSync(tokenFile).mode & 0o777).toBe(0o600);
  expect(await perdureExits(["tasks"], { cwd: folder })).toMatchObject({ code: 0, stdout: "No tasks.\n" });

  const second = await perdureExits(["serve", "--port", "0"], { cwd: folder });
  expect(second).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^error: Another Perdure server \(http.*is using the data folder.*\n$/),
  });
  await apiClient(server.api.url, readFileSync(tokenFile, "utf8").trim()).query("{ tasks { totalCount } }");
  await stop(server);

  rmSync(join(folder, ".perdure/master-key"));
  expect(await perdureExits(["serve", "--port", "0"], { cwd: folder })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("master key"),
  });
});

test("an installed Postgres is preferred, and the packaged one runs a folder that no installed one made", async () => {
  const packaged = await findBinaries(undefined, "no such version");
  onTestFinished(() => packaged.staged && rmSync(packaged.staged, { recursive: true }));
  expect(packaged.major).toBe("18");
  const server = await serveShop(shopFolder(), { PERDURE_POSTGRES_BIN: packaged.bin });
  await server.api.until(await server.api.start(), "COMPLETED");
  await stop(server);

  vi.stubEnv("PATH", packaged.bin);
  onTestFinished(() => vi.unstubAllEnvs());
  expect(await findBinaries(undefined, undefined)).toEqual({ bin: packaged.bin, major: "18" });
});
