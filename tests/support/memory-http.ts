import { onTestFinished, vi } from "vitest";
import { answerAsModel, sendJson } from "./scripted-model.ts";

/** Nothing connects to it. */
const ORIGIN = "http://127.0.0.1:9";

/** As much of Node's `ServerResponse` as the tests' servers use. It gives `deliver` what `fetch` would return. */
function responseTo(init, deliver) {
  let body = null;
  const stream = new ReadableStream({
    start(controller) {
      body = controller;
    },
    cancel() {
      body = null;
    },
  });
  init.signal?.addEventListener("abort", () => body?.error(init.signal.reason));
  const response = {
    headersSent: false,
    writeHead(status, headers = {}) {
      response.headersSent = true;
      deliver(new Response(stream, { status, headers }));
    },
    write(text) {
      if (!response.headersSent) response.writeHead(200);
      body?.enqueue(Buffer.from(text));
    },
    end(text = "") {
      response.write(text);
      body?.close();
    },
  };
  return response;
}

/**
 * Takes the place of `fetch` for one test, which can have one such server. The product's own HTTP clients run, but
 * wait for no socket, so the virtual clock cannot overtake an answer.
 */
function serveInMemory(handle) {
  const fetchDouble = (url, init) =>
    new Promise((resolve, reject) => {
      const request = new Request(url, init);
      if (new URL(request.url).origin !== ORIGIN) throw new Error(`No server in memory has the address ${url}.`);
      init.signal?.addEventListener("abort", () => reject(init.signal.reason));
      handle(request, responseTo(init, resolve)).catch(reject);
    });
  vi.stubGlobal("fetch", fetchDouble);
  onTestFinished(() => void vi.unstubAllGlobals());
}

/** `scriptedEndpoint` for tests/runtime. */
export function memoryEndpoint(answer) {
  const requests = [];
  serveInMemory(async (incoming, response) => {
    const request = await incoming.json();
    await answerAsModel(answer, request, response, requests.push(request));
  });
  return { requests, model: { model: "scripted", baseUrl: `${ORIGIN}/v1` } };
}

/** A server for HTTP tools that answers with these statuses in turn, and keeps the headers that it gets. */
export function memoryBackend(statuses, body) {
  const requests = [];
  serveInMemory(async ({ headers }, response) => {
    const count = requests.push({ headers: Object.fromEntries(headers) });
    sendJson(response, body, statuses[count - 1]);
  });
  return { requests, url: ORIGIN };
}
