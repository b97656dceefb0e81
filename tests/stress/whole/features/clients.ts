import { deepStrictEqual, ok } from "node:assert";
import { createClient } from "../../../../src/client.ts";

const identity = ({ product }) => ({
  Authorization: "Bearer admin",
  ...(product.tenant && { "Perdure-Tenant": product.tenant }),
});

/** Sends a message as `useChat` does, twice, and leaves at once. */
async function chat(run) {
  const subject = run.someSubject();
  const { goal } = run.newScript(subject);
  const headers = {
    ...identity(run),
    "Content-Type": "application/json",
    ...(subject && { "Perdure-Subject": encodeURIComponent(subject.name) }),
  };
  const body = JSON.stringify({
    id: /script-\d+/.exec(goal)[0],
    messages: [{ id: "m", role: "user", parts: [{ type: "text", text: goal }] }],
  });
  for (const _ of ["first", "repeated"]) {
    const response = await fetch(`${run.api.url}/chat/agent`, { method: "POST", headers, body });
    if (response.status !== 200) throw new Error(await response.text());
    await response.body.cancel();
  }
  run.chats.push(goal);
}

/** Threads that come through a protocol, and the client's view of every task: forks, erased and archived ones too. */
export const clients = {
  prepare(run) {
    run.chats = [];
  },
  moves: { "begin a chat": chat },
  checks: {
    async "a chat's message counts once"(run) {
      const begun = (await run.tasks("", "id goal conversation fork { revision }")).filter(
        ({ fork, goal }) => !fork && run.chats.includes(goal),
      );
      ok(new Set(begun.map(({ goal }) => goal)).size === begun.length, "A chat began two tasks.");
      for (const { id, goal } of begun)
        deepStrictEqual((await run.api.messages(id)).filter(({ text }) => text === goal).length, 1);
    },
    async "whoever follows a task is told its messages, and its calls as they stand"(run) {
      const client = createClient({ url: run.api.url, token: "admin", tenant: run.product.tenant ?? undefined });
      for (const { id } of await run.tasks("", "id")) {
        const [messages, calls] = [[], new Map()];
        for await (const { message, call, task } of client.follow(id)) {
          if (message) messages.push({ role: message.role, text: message.text });
          if (call) calls.set(call.id, { id: call.id, status: call.status, version: call.version });
          if (!task) continue;
          const lists =
            "messages(first: 1000) { nodes { role text } } toolCalls(first: 1000) { nodes { id status version } }";
          const listed = await run.api.fields(id, lists, task.revision);
          deepStrictEqual([messages, [...calls.values()]], [listed.messages.nodes, listed.toolCalls.nodes]);
          break;
        }
      }
    },
  },
};
