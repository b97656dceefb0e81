import { expect, test } from "vitest";
import { command, serveHere } from "../../support/command.ts";
import { samplesOf, TUTORIAL } from "../../support/manual.ts";
import { perdure, writeConfig } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { asks, repliesIn, scriptedEndpoint, toolResults } from "../../support/scripted-model.ts";
import { follow } from "./reader.ts";

test("the tutorial's commands print what it shows", { timeout: 120_000 }, () => follow(TUTORIAL));

test("the README's agent works as written", async () => {
  const endpoint = await scriptedEndpoint((request) =>
    repliesIn(request) === 0 ? asks(["refund", { order: "1182" }]) : toolResults(request)[0],
  );
  const { code } = samplesOf("README.md").find(({ language }) => language === "ts");
  const cwd = writeConfig(scratchFolder(), code, "ts");
  await serveHere(cwd, { ...(await scratchStores()), OPENAI_BASE_URL: endpoint.model.baseUrl });
  const run = perdure(["run", "support", "Refund order 1182"], { cwd });
  const [, call] = await run.printed(/perdure approve ([\w.-]+),/);
  await command(["approve", call], { cwd });
  expect(await run.exited).toBe(0);
  expect(run.stdout).toContain(`\nRefunded 1182 under ${call}\n`);
});
