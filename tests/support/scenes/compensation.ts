import { expect } from "vitest";
import { asks } from "../scripted-model.ts";

export const UNDOS =
  "compensation { finished notUndone calls { nodes { status call { tool } undo { id status undoes } } } }";

export async function undone(api, id) {
  await api.waitFor(id, async () => expect((await api.fields(id, UNDOS)).compensation?.finished).toBe(true));
  return (await api.fields(id, UNDOS)).compensation.calls.nodes.map(({ call, status }) => `${call.tool} ${status}`);
}

export function shop(more = {}) {
  const log = [];
  const tool = (name, effect, own = {}) => ({
    effect,
    run: () => ({ receipt: name }),
    compensate: (input, { result, idempotencyKey, originalKey }) =>
      log.push({ name, input, result, idempotencyKey, originalKey }),
    ...own,
    ...more[name],
  });
  const tools = {
    look: tool("look", "read"),
    reserve: tool("reserve", "idempotent"),
    pay: tool("pay", "irreversible"),
    email: tool("email", "irreversible", { compensate: undefined }),
  };
  return { tools, log };
}

export const TRIP = [asks(["reserve", { seat: 1 }]), asks("look"), asks("email"), asks("pay")];
