import { scripted, toolResults } from "../scripted-model.ts";

export const ask = (question) => ["ask_person", { question }];

export const askingOn =
  (launch) =>
  async (...turns) => {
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
  };
