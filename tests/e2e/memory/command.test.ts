import { expect, test } from "vitest";
import { command } from "../../support/command.ts";
import { withCompileCache } from "../../support/data-folders.ts";
import { perdure, perdureExits } from "../../support/process.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";

test("the assistant learns, is restarted and answers from memory, which the command line shows, explains, corrects and forgets", async () => {
  const cwd = withCompileCache(scratchFolder());
  const demo = perdure(["demo", "assistant", "--port", "0"], { cwd, env: await scratchStores() });
  const [, task] = await demo.printed(/restarted.*Task (\S+): Where do I work\?\nYou work at Globex\.\n.*still up/s);
  const cli = async (...args) => (await command(["memory", ...args], { cwd })).stdout;
  const mine = ["--subject", "demo-user"];
  const [{ id, version }] = JSON.parse(await cli("recall", "assistant", "employer", "--json", ...mine));
  const [explained, listed, audited] = await Promise.all([
    cli("explain", id, task),
    cli("list", "assistant", "--history", ...mine),
    cli("remember", "assistant", "Has a cat.").then(() => cli("audit", "assistant")),
  ]);
  expect(explained).toMatch(/Stored +yes\n +Retrieved +yes.*\n +In the prompt +yes/);
  expect(listed).toMatch(/Works at Acme. +SUPERSEDED/);
  expect(audited).toMatch(/NEVER_RECALLED.*Has a cat/);
  const corrected = (await cli("correct", id, "Works at Initech.")).trim();
  const [stale, dryRun] = await Promise.all([
    perdureExits(["memory", "forget", id, "--expected-version", String(version)], { cwd }),
    cli("forget", corrected, "--dry-run"),
  ]);
  expect(stale).toMatchObject({ code: 1, stderr: expect.stringContaining(`Read ${corrected}`) });
  expect(dryRun).toMatch(/Initech.*Globex.*Acme.*EPISODE/s);
  await cli("forget", corrected);
  expect(await cli("recall", "assistant", "Globex", ...mine)).toBe("Nothing was found.\n");
});
