import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { perdure } from "../../support/process.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const ask = (question) => ["ask_person", { question }];

async function asking(...turns) {
  const model = scripted(...turns, "Done.");
  const api = await launch({ model, agent: { tools: ["ask_person"] } });
  const id = await api.start();
  const open = async () => {
    await api.until(id, "INPUT");
    return api.fields(id, "question questionRevision");
  };
  const answer = (question, text, key = null) =>
    api.query(
      `mutation ($id: ID!, $text: String!, $question: Int, $key: String) {
        sendMessage(taskId: $id, text: $text, questionRevision: $question, idempotencyKey: $key) { id } }`,
      { id, text, question, key },
    );
  return { api, id, open, answer, told: () => toolResults(model.requests.at(-1)) };
}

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
