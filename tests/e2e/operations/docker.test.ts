import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { command } from "../../support/command.ts";
import { ROOT, serve } from "../../support/process.ts";
import { eventStoreVariables, scratchDatabase, scratchFolder } from "../../support/scratch.ts";
import { scriptedEndpoint } from "../../support/scripted-model.ts";

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const { services } = parse(read("docker-compose.yml"));

test("every service has a health check and a volume, only Perdure has a port, and every image is pinned", () => {
  for (const { healthcheck, volumes } of Object.values(services))
    expect([healthcheck.test[0], volumes.length > 0]).toEqual(["CMD", true]);
  expect(Object.values(services).flatMap(({ ports = [] }) => ports)).toEqual(["127.0.0.1:4000:4000"]);
  const images = [services.eventstore.image, services.postgres.image, ...read("Dockerfile").match(/(?<=^FROM )\S+/gm)];
  expect(images.filter((image) => !/:\d+\.\d+/.test(image))).toEqual([]);
  expect(read("Dockerfile")).toMatch(/^USER [1-9]/m);
});

test("EventStoreDB is 24.10.3 or later, since earlier servers swallow gRPC errors", () => {
  const version = /eventstore\/eventstore:([\d.]+)/.exec(read("docker-compose.yml"))[1];
  expect(version.localeCompare("24.10.3", "en", { numeric: true })).toBeGreaterThanOrEqual(0);
});

test("the image's config runs a task with the variables as Compose sets them", async () => {
  const cwd = scratchFolder();
  copyFileSync(join(ROOT, "docker/perdure.config.yaml"), join(cwd, "perdure.config.yaml"));
  const endpoint = await scriptedEndpoint(() => "Hello.");
  const database = new URL(await scratchDatabase());
  const unset = Object.fromEntries(Object.keys(services.perdure.environment).map((name) => [name, ""]));
  const PGPASSWORD = database.password;
  database.password = "";
  await serve(cwd, {
    ...unset,
    ...eventStoreVariables(),
    DATABASE_URL: database.href,
    PGPASSWORD,
    OPENAI_BASE_URL: endpoint.model.baseUrl,
  });
  expect(await command(["run", "assistant", "Greet me."], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("Hello."),
  });
});
