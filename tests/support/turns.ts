import { scripted, toolResults } from "./scripted-model.ts";

/** Gives the function that runs one task whose model makes these turns and then says "Done.", and what the model was told of its calls. */
export const runTurnsOn =
  (launch) =>
  async (turns, parts = {}, input = {}) => {
    const model = scripted(...turns, "Done.");
    const api = await launch({ model, ...parts });
    const id = await api.start(input);
    await api.until(id, "COMPLETED");
    return { api, id, model, results: toolResults(model.requests.at(-1)) };
  };
