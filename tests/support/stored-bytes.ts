import { randomBytes } from "node:crypto";
import { expect } from "vitest";
import { times } from "./async.ts";
import { asks, repliesIn, scripted } from "./scripted-model.ts";
import { loggedEvents } from "./storage.ts";

export const wholeLog = (api) => loggedEvents(api.app.core.log);
const sizeOf = (events) =>
  events.reduce((bytes, { header, content }) => bytes + header.length + (content?.length ?? 0), 0);

export async function bytesStoredFor(launch, steps, resultBytes) {
  const results = times(steps, () => randomBytes(resultBytes / 2).toString("hex"));
  const api = await launch({
    model: scripted((request) => (repliesIn(request) < steps ? asks(["fetch", { n: repliesIn(request) }]) : "Done.")),
    tools: { fetch: { effect: "read", run: ({ n }) => results[n] } },
    agent: { budget: { steps: 1000 } },
  });
  const id = await api.start();
  await api.until(id, "COMPLETED");
  expect((await api.calls(id)).every(({ result }, n) => result === results[n])).toBe(true);
  return sizeOf(await wholeLog(api));
}
