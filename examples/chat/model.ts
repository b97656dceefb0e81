import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { ChatRequest } from "perdure";

const WORD_EVERY_MS = Number(process.env.WORD_EVERY_MS ?? 120);
const REFUND = { name: "refund", arguments: JSON.stringify({ order: "1182", amount: 40 }) };

function replyTo({ messages }: ChatRequest): string | undefined {
  const last = messages.at(-1);
  const said = JSON.stringify(last?.content).split("<perdure:state>")[0] ?? "";
  if (last?.role === "tool")
    return said.includes("refunded") ? "Order 1182 has been refunded." : "I have not refunded it.";
  if (/refund/i.test(said)) return undefined;
  const [file] = /[\w-]+\.(txt|md|pdf|png|jpe?g)\b/i.exec(said) ?? [];
  return `${file ? `I have your file ${file}. ` : ""}This is a scripted model, and it writes slowly, so that you have time to reload the page or to stop the server. The reply goes on either way. Ask for a refund to see an approval.`;
}

/** Stands in for a model, behind an endpoint that streams as OpenAI's does. */
async function scripted() {
  const server = createServer(async (request, response) => {
    const send = (delta: object, finish_reason: string | null = null) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    const reply = replyTo((await json(request)) as ChatRequest);
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    for (const content of reply?.match(/\S+\s*/g) ?? []) await sleep(WORD_EVERY_MS).then(() => send({ content }));
    if (reply) send({}, "stop");
    else send({ tool_calls: [{ index: 0, id: "scripted", type: "function", function: REFUND }] }, "tool_calls");
    response.end("data: [DONE]\n\n");
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return { model: "scripted", baseUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1` };
}

const { OPENAI_API_KEY: apiKey, OPENAI_BASE_URL: baseUrl, OPENAI_MODEL } = process.env;

export const model = apiKey || baseUrl ? { model: OPENAI_MODEL ?? "gpt-5.4", apiKey, baseUrl } : await scripted();
