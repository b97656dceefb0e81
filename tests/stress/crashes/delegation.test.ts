import { expect, test } from "vitest";
import { serveHere } from "../../support/command.ts";
import { connectedBy } from "../../support/pgbouncer.ts";
import { serve, writeConfig } from "../../support/process.ts";
import { holdsAppend } from "../../support/proxy.ts";
import { proxiedStores, scratchFolder, scratchStores } from "../../support/scratch.ts";

const CONFIG = `
const says = (turn) => ({ complete: async ({ messages }) => ({ choices: [{ message: turn(messages) }] }) });
const call = { function: { name: "delegate", arguments: '{"agent": "helper", "goal": "Help."}' } };
export default {
  models: { default: says((messages) => (messages.length > 2 ? { content: "Done." } : { tool_calls: [call] })), helper: says(() => ({ content: "Helped." })) },
  agents: { agent: { instructions: "Delegate.", delegates: ["helper"] }, helper: { instructions: "Help.", model: "helper" } },
  auth: { tokens: [{ token: "admin", actor: "admin", roles: ["admin"] }] },
};`;

const CHILDS_START = "perdure:delegation";
/** The appends that the server dies before. */
const MARKS = [CHILDS_START, "ChildCreated", "ChildEnded", "ParentInformed"];

test("killed between any two of the appends that join a parent and its child, the server makes one child, and hears from it once", {
  timeout: 120_000,
}, async () => {
  const folder = writeConfig(scratchFolder(), CONFIG);
  const { stores, proxy } = await proxiedStores((await connectedBy("pgbouncer", await scratchStores())).stores);
  let server = await serve(folder, stores);
  const killedAt = async (mark) => {
    proxy.onRequest = (bytes, link) => {
      if (!bytes.includes(mark) || !holdsAppend(bytes)) return true;
      link.silent = server.child.kill("SIGKILL");
      return false;
    };
    await server.api.start({ idempotencyKey: mark }).catch(() => {});
    await server.exited;
    proxy.onRequest = undefined;
  };
  for (const mark of MARKS) {
    await killedAt(mark);
    server = await serve(folder, stores);
    const id = await server.api.start({ idempotencyKey: mark });
    expect((await server.api.until(id, "COMPLETED")).usage.steps, mark).toBe(3);
    const [child] = await server.api.children(id);
    await expect.poll(() => server.api.eventTypes(child.id)).toContain("ParentInformed");
  }
  expect((await server.api.query('{ tasks(filter: { agent: "helper" }) { totalCount } }')).tasks.totalCount).toBe(
    MARKS.length,
  );

  // A parent that is cancelled before its child exists creates it as cancelled.
  await killedAt(`"id":"${CHILDS_START}"`);
  const { api } = await serve(folder, stores, ["--roles", "api,projector"]);
  const id = await api.start({ idempotencyKey: `"id":"${CHILDS_START}"` });
  await api.cancel(id);
  await serveHere(folder, stores);
  await expect.poll(() => api.children(id)).toMatchObject([{ status: "CANCELLED", usage: { steps: 0 } }]);
});
