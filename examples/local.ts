import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { type Seen, seenIn, sendTurn, type Turn } from "./script.ts";

/** What `perdure demo` needs to run an example on this machine alone. */
export interface Example {
  agent: string;
  goal: string;
  config: string;
  subject?: string;
  /** Goals that are run first. The server is restarted after them. */
  before?: string[];
  /** A second goal, for a fork and for a task that is left waiting. Only the scripted model gets it. */
  another?: string;
  /** The script that answers when no model is configured. */
  script(seen: Seen): Turn;
  /** Local stand-ins for the services that the agent uses, by path. */
  routes?: Record<string, (body: Record<string, unknown>, say: (text: string) => void) => unknown>;
  environment?(url: string, data: string): Record<string, string>;
  /** Tools that reach only those stand-ins. */
  harmless?: string[];
}

export async function setUpDemo(example: Example, data: string, say: (text: string) => void) {
  async function route(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const body = JSON.parse((await text(request)) || "{}");
    if (request.url === "/v1/chat/completions") return sendTurn(example.script(seenIn(body)), response);
    const answer = example.routes?.[request.url ?? ""];
    if (!answer) return response.writeHead(404).end();
    return response.writeHead(200, { "Content-Type": "application/json" }).end(JSON.stringify(await answer(body, say)));
  }

  const server = createServer((request, response) => route(request, response).catch(() => response.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const { OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_MODEL } = process.env;
  const scripted = !OPENAI_API_KEY && !OPENAI_BASE_URL;
  return {
    ...example,
    another: scripted ? example.another : undefined,
    environment: {
      ...example.environment?.(url, data),
      ...(scripted && { OPENAI_BASE_URL: `${url}/v1`, OPENAI_MODEL: "scripted" }),
    },
    notices: [
      scripted
        ? "No model is configured, so a scripted model answers. For a real one, set OPENAI_API_KEY or OPENAI_BASE_URL, and OPENAI_MODEL."
        : `The model is ${OPENAI_MODEL || "gpt-5.4"}, from the OPENAI_ variables.`,
      ...(example.routes ? ["The services that the agent uses are local stand-ins."] : []),
    ],
    approves: (tool: string) => scripted || (example.harmless?.includes(tool) ?? false),
    stop: () => void server.close(),
  };
}
