import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { exchange } from "../../../src/infra/http/exchange.ts";
import { originRule } from "../../../src/infra/http/hosts.ts";
import { embedAt } from "../../../src/infra/memory/embedder.ts";
import { viaEndpoint } from "../../../src/infra/providers/endpoint.ts";
import { McpConnection } from "../../../src/infra/tools/mcp/connection.ts";
import { download } from "../../../src/infra/triggers/download.ts";
import { gate } from "../../support/async.ts";
import { rawMcpServer, textResult } from "../../support/raw-mcp-server.ts";
import { completion } from "../../support/scripted-model.ts";

const signal = new AbortController().signal;

/** Node's own limit of 300 s on a silent server becomes 1 ms. */
function shortenNodesPatience() {
  const key = Symbol.for(`undici.globalDispatcher.${Number.parseInt(process.versions.undici, 10) >= 8 ? 2 : 1}`);
  // This loads Node's fetch, and its dispatcher with it.
  new Headers();
  const usual = globalThis[key];
  globalThis[key] = new usual.constructor({ headersTimeout: 1, bodyTimeout: 1 });
  onTestFinished(() => {
    globalThis[key] = usual;
  });
}

function connect(url) {
  const connection = new McpConnection("crm", { url, headers: {}, env: {} }, () => {});
  onTestFinished(() => connection.close());
  return connection;
}

test("every client outwaits a silence, before the headers or after them, on which Node's fetch gives up", async () => {
  shortenNodesPatience();
  const silence = gate();
  const body = { ...completion("Done."), data: [{ embedding: [1] }] };
  const answer = async (response, when, value) => {
    response.writeHead(200, { "content-type": "application/json" });
    if (when === "body") response.flushHeaders();
    await silence.opened;
    response.end(JSON.stringify(value));
  };
  const waiting = [];
  const allWait = gate();
  const arrive = (response, when, value) => {
    if (waiting.push(answer(response, when, value)) === 10) allWait.open();
  };
  const server = createServer((request, response) => arrive(response, request.url.split("/")[1], body));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const origin = `http://127.0.0.1:${server.address().port}`;
  const mcp = await rawMcpServer({
    onCall: ({ name }, response, id) => arrive(response, name, { jsonrpc: "2.0", id, result: textResult("Done.") }),
  });

  const answers = ["headers", "body"].flatMap((when) => {
    const url = new URL(when, origin);
    const endpoint = { baseUrl: url.href, headers: {} };
    const reach = { hosts: [originRule(origin, {})], secrets: [], maxBytes: 4096 };
    return [
      viaEndpoint(endpoint)({ messages: [] }, { signal, onText() {} }).then(({ reply }) => reply.text),
      embedAt(endpoint, "m")(["text"], signal),
      exchange({ method: "GET", url, headers: {} }, reach, signal),
      download(url, {}, signal).then(({ bytes }) => JSON.parse(bytes)),
      connect(mcp.url).call(when, {}, signal),
    ];
  });
  const all = Promise.all(answers);
  await Promise.race([allWait.opened, all]);
  // These began last, so the others have been silent for longer by the time that they are cut.
  const plain = (when) => fetch(`${origin}/${when}`).then((response) => response.text());
  const cut = await Promise.all(["headers", "body"].map((when) => plain(when).catch(({ cause }) => cause.code)));
  expect(cut).toEqual(["UND_ERR_HEADERS_TIMEOUT", "UND_ERR_BODY_TIMEOUT"]);
  silence.open();
  const expected = ["Done.", [[1]], body, body, "Done."];
  expect(await all).toEqual([...expected, ...expected]);
});

test.each(["headers", "stream"])(
  "an MCP call that times out waiting for its %s closes its connection",
  async (when) => {
    const [called, closed] = [gate(), gate()];
    const mcp = await rawMcpServer({
      onCall({ name }, response) {
        if (name === "quick") return textResult("Done.");
        if (name === "stream")
          response.writeHead(200, { "content-type": "text/event-stream" }).write("id: 1\ndata:\n\n");
        response.on("close", closed.open);
        called.open();
      },
    });
    const [connection, deadline] = [connect(mcp.url), new AbortController()];
    const call = connection.call(when, {}, deadline.signal);
    await called.opened;
    deadline.abort(new Error("Timed out."));
    await expect(call).rejects.toThrow("Timed out.");
    await closed.opened;
    expect(await connection.call("quick", {}, signal)).toBe("Done.");
  },
);

test("an MCP server's news arrive, and a piece of news that never ends closes its stream", async () => {
  const [news, closed] = [gate(), gate()];
  let heard = 0;
  const mcp = await rawMcpServer({
    async onListen(response) {
      response.writeHead(200, { "content-type": "text/event-stream" }).on("close", closed.open);
      response.write(`data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n`);
      await news.opened;
      response.write(`data: ${"x".repeat(5 * 1024 * 1024)}`);
    },
  });
  // The first news is the connection itself.
  const connection = new McpConnection("crm", { url: mcp.url, headers: {}, env: {} }, () => ++heard > 1 && news.open());
  onTestFinished(() => connection.close());
  await connection.listTools();
  await closed.opened;
  expect(await connection.call("quick", {}, signal)).toBe("done");
});
