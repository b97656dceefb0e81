import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { GraphQLError } from "graphql";
import { CloseCode, type Context as Connection, type SubscribePayload } from "graphql-ws";
import { type Extra, useServer as serveOperations } from "graphql-ws/use/ws";
import { WebSocket, WebSocketServer } from "ws";
import { messageOf, PerdureError } from "../../domain/core/errors.ts";
import { LimitError, type Limits } from "../../runtime/core/limits.ts";
import { type Credentials, callerKey } from "../core/auth.ts";
import { Context } from "../core/context.ts";
import { executeWithoutDamaged } from "../core/damage.ts";
import { presentError } from "../core/errors.ts";
import { checkValueCount } from "../core/limits.ts";
import type { TransportDeps } from "./http.ts";
import { isSubscription, prepareOperation, presentResult } from "./operations.ts";
import { checkOrigin } from "./origins.ts";

const MESSAGE_TOO_BIG = 1009;
const CLOSE_REASON_MAX_CHARS = 123;
const CLOSE_TIMEOUT_MS = 500;

type Client = Connection<Record<string, unknown> | undefined, Extra>;

/** Serves GraphQL over graphql-ws. */
export function websocketTransport(deps: TransportDeps) {
  const { backend, origins } = deps;
  const sockets = new WebSocketServer({
    noServer: true,
    path: "/graphql",
    maxPayload: backend.limits.requestBytes,
    WebSocket: explainingSocket(backend.limits),
    verifyClient({ req }, answer) {
      try {
        checkOrigin(req, origins);
        answer(true);
      } catch (error) {
        answer(false, 403, messageOf(error), { "Content-Type": "text/plain" });
      }
    },
  });
  const present = (errors: readonly GraphQLError[]) => errors.map((error) => presentError(error, backend.logger));
  const handler = serveOperations(
    {
      execute: executeWithoutDamaged,
      async onConnect(client: Client) {
        try {
          await backend.authenticator.authenticate(credentialsOf(client));
          return true;
        } catch (error) {
          if (error instanceof PerdureError) client.extra.socket.close(CloseCode.Forbidden, closeReason(error));
          return false;
        }
      },
      async onSubscribe(client: Client, _id, payload) {
        try {
          return await admit(client, payload, deps);
        } catch (error) {
          return [
            error instanceof GraphQLError
              ? error
              : new GraphQLError(messageOf(error), { originalError: error as Error }),
          ];
        }
      },
      onNext: (_client, _id, _payload, args, result) => presentResult(args, result),
      onError: (_client, _id, _payload, errors) => present(errors),
    },
    sockets,
  );
  // ws closes a socket that breaks the protocol by itself; graphql-ws would also print it as a fault of ours.
  sockets.on("connection", (socket) => socket.removeAllListeners("error").on("error", () => {}));
  return {
    upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void {
      sockets.handleUpgrade(request, socket, head, (opened) => sockets.emit("connection", opened, request));
    },
    async stop() {
      const force = setTimeout(() => {
        for (const socket of sockets.clients) socket.terminate();
      }, CLOSE_TIMEOUT_MS);
      await handler.dispose();
      clearTimeout(force);
    },
  };
}

async function admit(client: Client, payload: SubscribePayload, { schema, backend, checkRate }: TransportDeps) {
  const { limits } = backend;
  // This is counted before anything is awaited, since other subscriptions may arrive meanwhile.
  const open = Object.keys(client.subscriptions).length;
  const context = await Context.open(backend, credentialsOf(client));
  await checkRate(callerKey(context.principal));
  const args = prepareOperation(schema, context, payload);
  if ("document" in args && isSubscription(args) && open > limits.subscriptionsPerConnection)
    throw new LimitError("Too many subscriptions on this connection", "subscriptionsPerConnection", limits);
  return args;
}

function credentialsOf({ connectionParams: params }: Client): Credentials {
  return {
    authorization: params?.authorization ?? params?.Authorization,
    onBehalfOf: params?.onBehalfOf,
    tenant: params?.tenant,
  };
}

function closeReason({ code, message }: PerdureError): string {
  return `${code}: ${message}`.slice(0, CLOSE_REASON_MAX_CHARS);
}

/** ws closes on an oversized message before anyone can answer it, so the close itself names the limit. */
function explainingSocket(limits: Limits): typeof WebSocket {
  const reason = closeReason(new LimitError("The message is too large", "requestBytes", limits));
  return class extends WebSocket {
    /** graphql-ws parses each message at once, even before its sender is known, so the values are counted first. */
    override emit(event: string | symbol, ...args: unknown[]): boolean {
      try {
        if (event === "message") checkValueCount("The message", String(args[0]), limits);
      } catch (error) {
        super.close(MESSAGE_TOO_BIG, closeReason(error as LimitError));
        return false;
      }
      return super.emit(event, ...args);
    }

    /** A write fails only when the client has gone, which graphql-ws would print as a fault of ours. */
    override send(data: string, done?: unknown): void {
      super.send(data, () => typeof done === "function" && done());
    }

    override close(code?: number, data?: string | Buffer): void {
      super.close(code, code === MESSAGE_TOO_BIG ? reason : data);
    }
  } as typeof WebSocket;
}
