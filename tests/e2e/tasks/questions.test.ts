import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { perdure } from "../../support/process.ts";
import { ask, askingOn } from "../../support/scenes/questions.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks } from "../../support/scripted-model.ts";

const asking = askingOn(launch);

test("an answer to a question that a colleague has answered conflicts, and does not answer the next", async () => {
  const { api, id, open, answer, told } = await asking(asks(ask("Send the draft?")), asks(ask("Delete the account?")));
  const first = (await open()).questionRevision;
  await answer(first, "No.", "colleague");
  const second = await open();
  expect(second.question).toBe("Delete the account?");
  await expect(answer(first, "Yes, go ahead")).rejects.toMatchObject(refusal("CONFLICT", "no open question"));
  const late = perdure(["send", id, "--question", String(first), "Yes", "--url", api.url, "--token", "admin"], {
    cwd: scratchFolder(),
  });
  expect([await late.exited, late.stderr]).toEqual([1, expect.stringContaining("no open question")]);
  await answer(first, "No.", "colleague");
  await expect(answer(second.questionRevision, "No.", "colleague")).rejects.toMatchObject(refusal("CONFLICT", "key"));
  await answer(second.questionRevision, "Keep it.");
  await api.until(id, "COMPLETED");
  expect(told()).toEqual(["No.", "Keep it."]);
});
