import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/runtime.ts";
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

test("questions that are open together can be answered in any order", async () => {
  const { api, id, open, answer, told } = await asking(asks(ask("Colour?"), ask("Size?")));
  await open();
  const [colour, size] = (await api.events(id)).filter(({ type }) => type === "WaitBegan");
  await api.pause(id);
  await answer(size.revision, "Large.");
  await expect(answer(size.revision, "Small.")).rejects.toMatchObject(refusal("CONFLICT"));
  expect(await api.fields(id, "questionRevision")).toEqual({ questionRevision: colour.revision });
  await api.send(id, "Red.");
  await api.resume(id);
  await api.until(id, "COMPLETED");
  expect(told()).toEqual(["Red.", "Large."]);
});
