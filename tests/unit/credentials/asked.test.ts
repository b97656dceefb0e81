import { expect, test } from "vitest";
import { credentialsAskedIn } from "../../../src/infra/tools/credentials-asked.ts";

const inRun = (body) => `async run(input, { credential }) { ${body} }`;

test.each([
  [inRun('const key = await credential("a"); send(key);'), ["a"], 1],
  [inRun("const a = await credential(A), b = await credential(input.b); send(a); await credential(C);"), [], 2],
  [inRun('write(); await send(); return post({ key: "Bearer " + (await credential("a")) });'), ["a"], 0],
  [inRun('if (!input.id) throw new Error("No id."); let key; key = await credential("a");'), ["a"], 1],
  [inRun('if (!input.id) return "None."; send(); await credential(`a`);'), ["a"], 0],
  [inRun('if (!input.id) return text("None."); await credential(A);'), [], 1],
  [inRun('try { send(await credential("a")); } finally { close(); }'), ["a"], 0],
  [inRun('try { await credential("a"); } catch (error) { log(error); throw error; }'), ["a"], 0],
  [inRun('send(input.test ? await credential("a") : await credential("b"));'), [], 2],
  [inRun('if (input.sms) return text(await credential("a")); await credential("b");'), [], 0],
  [inRun("await credential(A); if (input.b) await credential(B); send(); await credential(C);"), [], 1],
  [inRun("await Promise.all([credential(A), credential(B)]); await credential(C);"), [], 3],
  ["async (_, c) => { const key = await c?.credential(A); return help(c, key); }", [], 1],
  ["async (_, c) => { if (c.tenant) await c.credential(A); return help(c); }", [], 0],
  [inRun('await Promise.all([credential("a"), send(), credential("b")]);'), ["a", "b"], 0],
  ['async (_, c) => use(await c.credential("a"))', ["a"], 1],
  ['(_, { credential: get }) => get("a").then(send)', ["a"], 1],
  ['async function (_, c) { const { credential } = c; await credential("a"); this.#x; import.meta; }', ["a"], 1],
])("%s always needs %j, and awaits %i first", (source, always, first) => {
  expect(credentialsAskedIn(source)).toEqual({ always, first });
});

test.each([
  inRun('send(); if (input.sms) await credential("a");'),
  inRun('if (input.sms) await credential("a"); send(); await credential(B);'),
  inRun("await credential(A).then(handler(send()));"),
  inRun("await Promise.all([credential(A), credential(send())]);"),
  inRun('const get = () => credential(B); if (input.sms) return text(get); await credential("a");'),
  inRun('try { await credential("a"); } catch (error) { if (input.sms) return; throw error; }'),
  "async (_, { signal, ...rest }) => { if (signal) return help(rest); }",
  'async (_, c) => { if (c.tenant) return help(c); await c.credential("a"); }',
  inRun('try { await credential("a"); } catch { send(); }'),
  inRun('await credential("a").catch(send); await credential("b").then(send, send);'),
  inRun('await Promise.allSettled([credential("a")]);'),
  inRun('const later = credential("a"); send(); await later;'),
  inRun('await retry(async () => await credential("a"));'),
  inRun('for (const each of input.all) await credential("a");'),
  inRun('await vault.credential("a"); // await credential("b")'),
  inRun("if (input.sms) return text(); await credential(A); function text() { send(); return credential(B); }"),
  inRun("if (input.sms) return text(...arguments); await credential(A);"),
  inRun("count++; await credential(A);"),
  inRun("state.sent = true; await credential(A);"),
  inRun("delete state.due; await credential(A);"),
  inRun("await credential(send());"),
  "async (input = send(), { credential }) => await credential(A)",
  "function credential() { [native code] }",
])("nothing is sure of %s", (source) => {
  expect(credentialsAskedIn(source)).toEqual({ always: [], first: 0 });
});
