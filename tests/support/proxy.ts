import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/**
 * A TCP proxy in front of a server on loopback, which a test can cut or silence.
 * `proxy.onRequest(bytes, link)` sees what clients send, and drops it by returning false.
 */
export async function faultyProxy(target) {
  const links = new Set();
  const proxy = {
    url: "",
    refusing: false,
    onRequest: undefined,
    get connections() {
      return links.size;
    },
    /** Closes every connection. Says whether there was one, as `silence` does. */
    cut() {
      const any = links.size > 0;
      for (const link of links) link.close();
      return any;
    },
    /** The present connections that match stop forwarding, and stay open. */
    silence(matches = (_link) => true) {
      const struck = [...links].filter((link) => !link.silent && matches(link));
      for (const link of struck) link.silent = true;
      return struck.length > 0;
    },
  };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port: Number(new URL(target).port), host: new URL(target).hostname, noDelay: true });
    const link = {
      silent: false,
      /** The first bytes that the client sent. */
      opening: "",
      /** Set it to hear of the server's next answer, which the client then never gets. */
      onAnswer: undefined,
      close() {
        links.delete(link);
        client.destroy();
        upstream.destroy();
      },
    };
    links.add(link);
    client.on("data", (bytes) => {
      if (link.opening.length < 4096) link.opening += bytes.toString("latin1");
      if (!link.silent && proxy.onRequest?.(bytes, link) !== false) upstream.write(bytes);
    });
    upstream.on("data", (bytes) => (link.onAnswer ? link.onAnswer(bytes) : link.silent || client.write(bytes)));
    for (const socket of [client, upstream])
      socket.on("error", () => {}).on("close", () => link.silent || link.close());
    if (proxy.refusing) link.close();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    proxy.cut();
  });
  proxy.url = Object.assign(new URL(target), { hostname: "127.0.0.1", port: server.address().port }).href;
  return proxy;
}

/**
 * Lets the server act on what it is sent, keeps its answers from the client, and then calls `after`. Postgres answers
 * once it has committed. The first bytes of a gRPC server may be flow control, so the rest is given a moment.
 */
export function loseAnswer(link, after = link.close) {
  if (link.onAnswer) return;
  link.onAnswer = () => {
    link.onAnswer = () => {};
    setTimeout(after, 150);
  };
}

/** A loopback port that nothing listens on. */
export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/**
 * Whether a request holds an append, perhaps with an event of that type. EventStoreDB gets headers as they are. Postgres
 * gets a stream, its events' types, and then packed bytes.
 */
export const holdsAppend = (bytes, type = "[A-Z]\\w+") =>
  new RegExp(`"type":"${type}","version"|perdure\\.[\\w.,-]+${type}[\\w,]*[\\x80-\\xff]`).test(
    bytes.toString("latin1"),
  );
