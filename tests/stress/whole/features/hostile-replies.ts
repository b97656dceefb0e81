import { chunk, sendChunks, sendJson } from "../../../support/scripted-model.ts";

const mishap =
  (strike) =>
  ({ world, script, response }) => {
    strike(response, world, script);
    return true;
  };

/** Replies that are no answer. The world bills each one that it began to work on. */
export const hostileReplies = {
  prepare({ world }) {
    // Only a request for a summary, or a memory helper's, comes without tools.
    world.answerers.push(({ tools }) => (tools ? undefined : "Work was done."));
  },
  mishaps: {
    "an outage": mishap((response) => sendJson(response, { error: { message: "Overloaded." } }, 503)),
    "a spent balance": mishap((response) => sendJson(response, { code: "1113", message: "Insufficient balance" }, 429)),
    "a request that is too long": mishap((response) =>
      sendJson(response, [{ error: { message: "The input exceeds the maximum context length." } }], 400),
    ),
    "a stream that breaks": mishap((response, world, { word }) => {
      world.bill(response, `Half an answer for ${word}`);
      sendChunks(response, [chunk({ role: "assistant", content: `Half an answer for ${word}` })]);
      response.end();
    }),
    "an aborted reply": mishap((response, world, { word }) =>
      world.reply(response, `Half an answer for ${word}`, { finish: "insufficient_system_resource" }),
    ),
    "an error that reports its cost": mishap((response, world) =>
      sendJson(response, { error: { message: "The engine failed." }, usage: { cost: world.bill(response) } }, 500),
    ),
    "a blank reply": mishap((response, world) => world.reply(response, "")),
    "a call written as text": mishap((response, world, { word }) =>
      world.reply(response, `<tool_call>{"name":"pay","arguments":{"note":"${word}","course":"lands"}}</tool_call>`),
    ),
  },
};
