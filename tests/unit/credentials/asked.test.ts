import { expect, test } from "vitest";
import { credentialsAskedIn } from "../../../src/infra/tools/credentials-asked.ts";

const inRun = (body) => `async run(input, { credential }) { ${body} }`;

test.each([
  [inRun('const key = await credential("a"); send(key);'), ["a"], 1],
  [inRun("const a = await credential(A), b = await credential(input.b); send(a); await credential(C);"), [], 2],
  [inRun('write(); await send(); return post({ key: "Bearer " + (await credential("a")) });'), ["a"], 0],
  [inRun('if (!input.id) throw new Error("No id."); let key; key = await credential("a");'), ["a"], 0],
  [inRun('await Promise.all([credential("a"), send(), credential("b")]);'), ["a", "b"], 0],
  ['async (_, c) => use(await c.credential("a"))', ["a"], 1],
  ['(_, { credential: get }) => get("a").then(send)', ["a"], 1],
  ['async function (_, c) { const { credential } = c; await credential("a"); this.#x; import.meta; }', ["a"], 1],
])("%s always needs %j, and awaits %i first", (source, always, first) => {
  expect(credentialsAskedIn(source)).toEqual({ always, first });
});

test.each([
  inRun('if (input.sms) await credential("a");'),
  inRun('if (input.sms) return; await credential("a");'),
  inRun('input.sms ? await credential("a") : input.key ?? (await credential("b"));'),
  inRun('try { await credential("a"); } catch { send(); }'),
  inRun('await credential("a").catch(send); await credential("b").then(send, send);'),
  inRun('await Promise.allSettled([credential("a")]);'),
  inRun('const later = credential("a"); send(); await later;'),
  inRun('await retry(async () => await credential("a"));'),
  inRun('for (const each of input.all) await credential("a");'),
  inRun('await vault.credential("a"); // await credential("b")'),
  inRun("count++; await credential(A);"),
  inRun("state.sent = true; await credential(A);"),
  inRun("delete state.due; await credential(A);"),
  inRun("await credential(send());"),
  "async (input = send(), { credential }) => await credential(A)",
  "function credential() { [native code] }",
])("nothing is sure of %s", (source) => {
  expect(credentialsAskedIn(source)).toEqual({ always: [], first: 0 });
});
