import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { rotateMasterKey } from "../../../src/app.ts";
import { DataFolder } from "../../../src/infra/core/data-folder.ts";
import { launch } from "../../support/app.ts";
import { withEmptyDatabase } from "../../support/data-folders.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";

test("a stopped server's key rotates at once, and a lost key or password is named without a new one being made", async () => {
  const environment = { PERDURE_POSTGRES_BIN: process.env.PERDURE_POSTGRES_BIN };
  const parts = { model: scripted("Done.") };
  const folder = new DataFolder(join(withEmptyDatabase(scratchFolder()), ".perdure"));
  const start = () => launch(parts, environment, { folder });
  const first = await start();
  const rotate = () => rotateMasterKey(environment, folder);
  const id = await first.start({ subject: "customer-1" });
  await first.until(id, "COMPLETED");
  await expect(rotate()).rejects.toThrow("Perdure is running");
  await first.app.stop();

  const oldKey = await folder.read("master-key");
  await expect(rotateMasterKey({ ...environment, PERDURE_NEW_MASTER_KEY: oldKey }, folder)).rejects.toThrow(
    "holds the present master key",
  );
  const { oldKeyIn } = await rotate();
  expect(readFileSync(oldKeyIn, "utf8").trim()).toBe(oldKey);
  expect(await folder.read("master-key")).not.toBe(oldKey);

  for (const name of ["master-key", "postgres-password"]) {
    const kept = readFileSync(folder.file(name));
    rmSync(folder.file(name));
    const files = readdirSync(folder.path);
    for (const open of [start, rotate]) await expect(open()).rejects.toThrow(`${name} is missing or empty`);
    expect(readdirSync(folder.path)).toEqual(files);
    writeFileSync(folder.file(name), kept);
  }

  const password = await folder.read("postgres-password");
  await folder.write("postgres-password", "not/this#one");
  await expect(start()).rejects.toThrow("postgres-password does not hold its password");
  await folder.write("postgres-password", password);

  expect(await (await start()).task(id)).toMatchObject({ subject: "customer-1", reply: "Done." });
});
