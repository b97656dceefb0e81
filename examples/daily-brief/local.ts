import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { ChatRequest } from "perdure";
import { answerByScript } from "./scripted-model.ts";

/** What the agent needs around it, on loopback: a feed, a webhook and, when no model is configured, a scripted one. */
export async function startSurroundings(briefs: string, onPost: (text: string) => void) {
  async function route(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    if (request.url === "/feed.json") return response.end(await readFile(new URL("feed.json", import.meta.url)));
    if (request.url === "/v1/chat/completions") return answerByScript((await json(request)) as ChatRequest, response);
    if (request.url !== "/webhook") return response.writeHead(404).end();
    onPost(((await json(request)) as { text: string }).text);
    return response.end();
  }
  const server = createServer((request, response) => route(request, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  const { OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_MODEL } = process.env;
  const scripted = !OPENAI_API_KEY && !OPENAI_BASE_URL;
  return {
    environment: {
      BRIEF_FEED_URL: `${url}/feed.json`,
      BRIEF_WEBHOOK_URL: `${url}/webhook`,
      BRIEF_FOLDER: briefs,
      ...(scripted && { OPENAI_BASE_URL: `${url}/v1`, OPENAI_MODEL: "scripted" }),
    },
    notices: [
      scripted
        ? "No model is configured, so a scripted model answers. For a real one, set OPENAI_API_KEY or OPENAI_BASE_URL, and OPENAI_MODEL."
        : `The model is ${OPENAI_MODEL || "gpt-5"}, from the OPENAI_ variables.`,
      "The feed and the webhook are local.",
    ],
    stop: () => void server.close(),
  };
}
