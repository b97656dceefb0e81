import { once } from "node:events";
import WebSocket from "ws";
import { asks, repliesIn, scripted } from "../scripted-model.ts";

export const stepper = (steps, run) => ({
  model: scripted((request) => (repliesIn(request) < steps ? asks(["step", { n: repliesIn(request) }]) : "Done.")),
  tools: { step: { effect: "read", run } },
  agent: { budget: { steps: steps + 1 } },
});

/** A client that speaks the protocol by hand, so that it can misbehave. */
export async function rawSubscription(api, query) {
  const socket = new WebSocket(`${api.url.replace("http", "ws")}/graphql`, "graphql-transport-ws");
  await once(socket, "open");
  socket.send(JSON.stringify({ type: "connection_init", payload: { authorization: "Bearer admin" } }));
  await once(socket, "message");
  await new Promise((sent) => socket.send(JSON.stringify({ id: "1", type: "subscribe", payload: { query } }), sent));
  return socket;
}
