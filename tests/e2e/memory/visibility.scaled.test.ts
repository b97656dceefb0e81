import fc from "fast-check";
import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { forget, recalled, remember } from "../../support/memory.ts";
import { SEED } from "../../support/random-task.ts";
import { scaled } from "../../support/scale.ts";
import { scripted } from "../../support/scripted-model.ts";

const AGENTS = ["agent", "second", "third"];
const SPACES = { team: { read: ["second"], write: ["agent"] }, pair: { read: [], write: ["second", "third"] } };
const SUBJECTS = [null, "customer-1", "customer-1 ", "Customer-1"];

const moves = fc.array(
  fc.record({
    agent: fc.constantFrom(...AGENTS),
    subject: fc.constantFrom(...SUBJECTS),
    space: fc.constantFrom(null, null, "team", "pair"),
    kind: fc.constantFrom("FACT", "EPISODE", "PROCEDURE"),
    key: fc.constantFrom(null, "a", "b"),
    forgets: fc.option(fc.nat(), { freq: 2 }).map((n) => (n % 2 ? n : null)),
  }),
  { minLength: 40, maxLength: 40 },
);

test("under any writes and forgettings, each reader finds exactly what is its own, also after a rebuild", async () => {
  const agents = { second: { instructions: "Go." }, third: { instructions: "Go." } };
  const api = await launch({ model: scripted("Done."), agents, memory: { spaces: SPACES } });
  const written = [];
  const slotOf = ({ agent, space, subject, key, text }) => JSON.stringify([space ?? agent, subject, key ?? text]);
  const latestOf = (memory) => written.findLast((each) => slotOf(each) === slotOf(memory));

  async function check() {
    for (const agent of AGENTS) {
      for (const subject of SUBJECTS) {
        const mayRead = ({ space, ...memory }) =>
          (space ? Object.values(SPACES[space]).flat().includes(agent) : memory.agent === agent) &&
          (memory.subject === subject || (memory.subject === null && memory.kind === "PROCEDURE"));
        const own = written.filter((memory) => mayRead(memory) && !memory.forgotten);
        const found = async (history) =>
          (await recalled(api, "common", { agent, subject, history, limit: 1000 })).sort();
        const texts = (memories) => memories.map(({ text }) => text).sort();
        expect([await found(false), await found(true)]).toEqual([
          texts(own.filter((memory) => latestOf(memory) === memory)),
          texts(own),
        ]);
      }
    }
  }

  for (const played of fc.sample(moves, { seed: SEED, numRuns: scaled({ small: 2, full: 4 }) })) {
    for (const { forgets, ...move } of played) {
      const victim = forgets === null ? undefined : written[forgets % written.length];
      if (victim) {
        await forget(api, victim.id);
        for (const each of written)
          each.forgotten ||= each === victim || (latestOf(victim) === victim && slotOf(each) === slotOf(victim));
      } else {
        const memory = { ...move, text: `common word${written.length}`, thread: "one" };
        const storing = remember(api, memory);
        if (move.space && !SPACES[move.space].write.includes(move.agent))
          await expect(storing).rejects.toMatchObject(refusal("FORBIDDEN"));
        else written.push({ ...memory, id: (await storing)[0].id });
      }
    }
    await check();
  }
  await api.query("mutation { rebuild { events } }");
  await check();
  expect(written.filter(({ forgotten }) => forgotten).length).toBeGreaterThan(5);
});
