import OpenAI from "openai";
import { backend } from "./backend.ts";
import { asks, chunk, completion, repliesIn, sendChunks, sendJson } from "./scripted-model.ts";

export const TOOLS = [
  { type: "function", function: { name: "lookup", description: "Looks a page up.", parameters: { type: "object" } } },
];

/** A scripted model behind a real endpoint. It asks for as many lookups as the first user message says, and then answers. */
export async function lookingModel() {
  const requests = [];
  const { url } = await backend(({ body }, response) => {
    const request = JSON.parse(body);
    requests.push(request);
    const turn = repliesIn(request);
    const wanted = Number(/\d+/.exec(JSON.stringify(request.messages.find(({ role }) => role === "user").content)));
    const [call] = asks(["lookup", { page: turn }]).tool_calls;
    const message = turn < wanted ? { ...asks(), tool_calls: [{ ...call, id: `call_${turn}` }] } : "All is read.";
    const { choices, usage } = completion(message);
    if (!request.stream) return sendJson(response, { choices, usage });
    const deltas =
      typeof message === "string"
        ? message.split(/(?= )/).map((content) => ({ content }))
        : [{ tool_calls: [{ ...message.tool_calls[0], index: 0 }] }];
    sendChunks(response, [
      ...deltas.map((delta) => chunk(delta)),
      chunk({}, choices[0].finish_reason),
      { choices: [], usage },
      "[DONE]",
    ]);
    response.end();
  });
  return { requests, model: { model: "scripted", baseUrl: `${url}/v1`, price: { input: 1000, output: 0 } } };
}

/** An agent that runs elsewhere, on OpenAI's own client. */
export function outsider(api, { token = "operator", headers = {}, ...fields } = {}) {
  const client = new OpenAI({ baseURL: `${api.url}/v1`, apiKey: token, defaultHeaders: headers, maxRetries: 0 });
  async function ask(messages, more = {}) {
    const { data, response } = await client.chat.completions
      .create({ model: "default", messages, tools: TOOLS, ...fields, ...more })
      .withResponse();
    return { message: data.choices[0].message, task: response.headers.get("Perdure-Task") };
  }
  /** Runs the tool loop to its end. Gives the conversation, and each task that a reply has named. */
  async function loop(goal, prepare = (messages) => messages) {
    const messages = [
      { role: "system", content: "Read the pages." },
      { role: "user", content: goal },
    ];
    for (const tasks = new Set(); ; ) {
      const { message, task } = await ask(prepare(messages));
      tasks.add(task);
      messages.push(message);
      if (!message.tool_calls) return { messages, tasks: [...tasks] };
      for (const { id, function: called } of message.tool_calls)
        messages.push({
          role: "tool",
          tool_call_id: id,
          content: `Page ${JSON.parse(called.arguments).page} is about walruses.`,
        });
    }
  }
  return { client, ask, loop };
}
