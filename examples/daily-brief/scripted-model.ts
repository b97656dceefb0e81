import type { ServerResponse } from "node:http";
import type { ChatRequest } from "perdure";

interface Item {
  title: string;
  url: string;
  summary: string;
}

interface Turn {
  text: string;
  call?: { name: string; input: object };
}

/** A script, not a model: it picks its next turn from the tool results in the request. */
function nextTurn({ messages }: ChatRequest): Turn {
  const said = (role: string) =>
    messages.filter((message) => message.role === role).map(({ content }) => String(content).split("\n\n<")[0] ?? "");
  const topic = /(\w+)\W*$/.exec(said("user")[0] ?? "")?.[1] ?? "news";
  const results = said("tool");
  const failure = results.find((result) => result.startsWith("Error: "));
  if (failure) return { text: `The brief was not posted. ${failure}` };
  if (results[0] === undefined) return { text: "", call: { name: "read_feed", input: { keyword: topic } } };

  const items: Item[] = JSON.parse(results[0]);
  if (items.length === 0) return { text: `No item mentions ${topic}. Nothing was posted.` };
  const title = `Daily brief: ${topic}`;
  const markdown = `# ${title}\n\n${items.map((item) => `- [${item.title}](${item.url}): ${item.summary}\n`).join("")}`;
  if (results.length === 1) return { text: "", call: { name: "save_brief", input: { markdown } } };
  if (results.length === 2) return { text: "", call: { name: "post_brief", input: { title, markdown } } };
  return { text: `The brief on ${topic} was saved and posted. Items: ${items.length}.` };
}

/** Answers as a streaming OpenAI-compatible endpoint does. It reports no usage, so the runtime estimates it. */
export function answerByScript(request: ChatRequest, response: ServerResponse): void {
  const { text, call } = nextTurn(request);
  const send = (delta: object, finish: string | null = null) =>
    response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason: finish }] })}\n\n`);
  response.writeHead(200, { "Content-Type": "text/event-stream" });
  for (const word of text.match(/\S+\s*/g) ?? []) send({ content: word });
  if (call) {
    const asked = { name: call.name, arguments: JSON.stringify(call.input) };
    send({ tool_calls: [{ index: 0, id: "scripted", type: "function", function: asked }] });
  }
  send({}, call ? "tool_calls" : "stop");
  response.end("data: [DONE]\n\n");
}
