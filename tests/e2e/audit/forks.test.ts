import { describe, expect, inject, test } from "vitest";
import { verifyBundle } from "../../../src/domain/audit/bundle.ts";
import { sha256 } from "../../../src/domain/core/digest.ts";
import { authenticator } from "../../../src/domain/log/owner.ts";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { launch } from "../../support/app.ts";
import { erase, exported, sealLog, verifyLog, verifyTask } from "../../support/audit.ts";
import { fork, revisionOf } from "../../support/forks.ts";
import { eventsInTable, replaceInTable } from "../../support/log-rows.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const SHOP = {
  model: scripted(asks("lookup"), asks(["delegate", { agent: "clerk", goal: "File it." }]), "Done."),
  models: { clerk: scripted("Filed.") },
  tools: { lookup: { input: { type: "object" }, effect: "read", run: () => "Long. ".repeat(60_000) } },
  agent: { delegates: ["clerk"] },
  agents: { clerk: { instructions: "File.", model: "clerk" } },
};
/** Without a scheduler, nothing is sealed until the test asks. */
const UNSEALED = { roles: ["api", "worker", "projector"] };

/** A task, a live fork with a child, a fork of that, and one from an event that its parent only inherits. */
async function family(api, input = {}) {
  const forked = async (id, more) => (await api.until(await fork(api, id, more), "COMPLETED")).id;
  const { id: root } = await api.until(await api.start(input), "COMPLETED");
  const at = await revisionOf(api, root, "ToolCallSucceeded");
  const live = await forked(root, { atRevision: at, tools: "LIVE" });
  const second = await forked(live, { atRevision: await revisionOf(api, live, "ChildEnded"), tools: "SIMULATED" });
  const early = await forked(live, { atRevision: 0, agent: "clerk" });
  return { root, at, live, second, early };
}

test("a fork's bundle verifies offline with all that it inherits, also once it is erased", async () => {
  const api = await launch(SHOP);
  const { root, at, live, second, early } = await family(api, { subject: "ana" });
  const [child] = await api.children(live).then((children) => children.slice(-1));
  const { signingKeys } = await api.query("{ signingKeys { id publicKey } }");
  const bundleOf = async (task) => (await exported(api, { what: "bundle", task })).text.trim().split("\n");
  const hashesIn = (lines) => lines.flatMap((line) => JSON.parse(line).header ?? []).map((header) => sha256(header));

  for (const task of [live, second, early, child.id]) {
    const lines = await bundleOf(task);
    expect(await verifyBundle(lines, signingKeys)).toMatchObject({ task, withheld: 0 });
    const ending = await revisionOf(api, task, "TaskCompleted");
    const logged = (await api.events(task)).slice(0, ending + 1).map(({ hash }) => hash);
    expect(hashesIn(lines).slice(0, ending + 1)).toEqual(logged);
  }

  const lines = await bundleOf(second);
  expect(hashesIn(lines)).not.toContain((await api.events(root)).at(-1).hash);
  const forgeries = [
    lines.toSpliced(1, at + 1),
    lines.toSpliced(at + 1, 1),
    lines.with(at + 1, lines[at + 1].replace("worker:", "someone:")),
    lines.with(1, lines[1].replace('\\"admin\\"', '\\"somebody\\"')),
  ];
  for (const forged of forgeries) await expect(verifyBundle(forged, signingKeys)).rejects.toThrow(/damaged|not whole/);

  await erase(api, "ana");
  expect((await verifyBundle(await bundleOf(second), signingKeys)).withheld).toBeGreaterThan(at);
  expect(await verifyTask(api, second)).toMatchObject({ ok: true });
});

describe.skipIf(inject("log") !== "postgres")("with the log's own table", () => {
  test("a fork's verification names an inherited event that was edited, with and without seals", async () => {
    const api = await launch(SHOP, undefined, UNSEALED);
    const { root, at, live, second, early } = await family(api);
    const stream = taskStream(root);
    const stored = await eventsInTable(api.stores.DATABASE_URL, stream);
    const write = (events) => replaceInTable(api.stores.DATABASE_URL, stream, events);
    const macOf = authenticator(api.app.core.keyring.deployment);

    async function foundAfterEditOf(revision, { rehash }) {
      let prevHash = null;
      await write(
        stored.map((row) => {
          const fields = JSON.parse(row.header);
          const actor = row.revision === revision ? { id: "somebody" } : fields.actor;
          const header = Buffer.from(JSON.stringify({ ...fields, actor, ...(rehash && { prevHash }) }));
          prevHash = sha256(header);
          return { ...row, header, ...(rehash && { hash: prevHash, mac: macOf(prevHash) }) };
        }),
      );
      const found = await Promise.all([live, second, early].map((id) => verifyTask(api, id)));
      const { ok } = await verifyLog(api);
      await write(stored);
      return [ok, ...found.map(({ problems }) => problems.map((each) => [each.stream, each.revision]))];
    }

    const events = (await api.events(second)).length;
    expect(await verifyTask(api, second)).toMatchObject({ ok: true, events, unsealedEvents: events, seal: null });
    for (const seal of [() => {}, () => sealLog(api)]) {
      await seal();
      expect(await foundAfterEditOf(2, { rehash: false })).toEqual([false, [[stream, 2]], [[stream, 2]], []]);
      expect(await foundAfterEditOf(2, { rehash: true })).toEqual([false, [[stream, at]], [[stream, at]], []]);
      expect(await foundAfterEditOf(at + 1, { rehash: false })).toEqual([false, [], [], []]);
    }
    expect(await verifyTask(api, second)).toMatchObject({ ok: true, events, unsealedEvents: 0 });
  });
});
