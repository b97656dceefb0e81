import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { command } from "../../support/command.ts";
import { scripted } from "../../support/scripted-model.ts";

test("run --thread goes on with its conversation, prints only the new turn, and says if the task is held up", async () => {
  const refused = () => Promise.reject(Object.assign(new Error("Bad key."), { status: 401 }));
  const api = await launch({ model: scripted("First.", "Second.", refused) });
  const say = (text) => command(["run", "agent", text, "--thread", "t", "--url", api.url, "--token", "admin"]);
  expect((await say("One.")).stdout).toContain("First.");
  const { stdout } = await say("Two.");
  expect([stdout.includes("First."), stdout.includes("Second.")]).toEqual([false, true]);
  for (const text of ["Three.", "Four."])
    expect(await say(text)).toMatchObject({ code: 1, stderr: expect.stringContaining("perdure resume") });
});
