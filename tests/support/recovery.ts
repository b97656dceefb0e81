import { expect } from "vitest";
import { effectsOf } from "./shop.ts";

/** Sees the task to its end as a careful person would, then checks what ran. */
export async function finish(server, folder, id, where) {
  const { api } = server;
  const standing = async () => `${(await api.task(id)).status} ${await api.eventTypes(id)} ${server.stderr}`;
  await expect.poll(standing, { message: where, interval: 100 }).toMatch(/^(COMPLETED|WAITING)/);
  const doubted = (await api.calls(id)).find(({ status }) => status === "IN_DOUBT");
  if (doubted) await api.resolve(doubted.id, effectsOf(folder, id).includes("pay") ? "SUCCEEDED" : "RETRY");
  await api.until(id, "COMPLETED");

  const effects = effectsOf(folder, id);
  const events = await api.events(id);
  expect(effects.join(" "), where).toMatch(/^lookup( lookup)? reserve( reserve)? pay$/);
  for (const tool of ["lookup", "reserve", "pay"]) {
    const types = events.filter(({ data }) => data.tool === tool).map(({ type }) => type);
    expect(types.join(" "), where).not.toMatch(/ToolCallSucceeded.*ToolCallStarted/);
    expect(effects.filter((effect) => effect === tool).length, where).toBeLessThanOrEqual(
      types.filter((type) => type === "ToolCallStarted").length,
    );
  }
  return doubted ? [where] : [];
}
