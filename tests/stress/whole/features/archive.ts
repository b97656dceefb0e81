import { deepStrictEqual, equal, ok } from "node:assert";
import { archiveLog, bytesOfLog } from "../../../support/archive.ts";
import { sealLog, verifyLog } from "../../../support/audit.ts";
import { damagedStreams } from "../../../support/damage.ts";
import { scratchFolder } from "../../../support/scratch.ts";
import { answersOf } from "../answers.ts";

async function archiveNow({ product }) {
  const done = await archiveLog(product.whole);
  equal(done.skipped, 0, JSON.stringify(product.logged.at(-1)));
  return done;
}

/** The archive's own events are in the lists of events. */
const besidesEvents = ({ events: _events, eventGroups: _groups, ...answers }) => answers;

/** Tasks are archived a moment after they end, so the other moves and the later checks meet archived ones. */
export const archive = {
  prepare(run) {
    run.archiveFolder = scratchFolder();
  },
  configure({ config, run }) {
    config.archive = { to: run.archiveFolder, after: "1s" };
    if (run.disposes) config.audit = { ...config.audit, disposeAfter: "1d" };
  },
  moves: { "archive the log": archiveNow },
  checks: {
    async "archiving changes no answer and no byte of the log"(run) {
      run.product.now += 2000;
      await run.settle();
      const head = await run.api.app.core.log.head();
      const read = async () => [besidesEvents(await answersOf(run)), await bytesOfLog(run.api, head)];
      const before = await read();
      await archiveNow(run);
      deepStrictEqual(await read(), before);
      ok((await run.tasks("", "archived")).some(({ archived }) => archived));
    },
  },
};

/** It comes last, since it leaves the other checks nothing to look at. */
export const disposal = {
  checks: {
    async "after a disposal, what is left answers and verifies"(run) {
      const { product } = run;
      const before = await run.tasks("", "id");
      run.disposes = true;
      await product.reload();
      product.now += 2 * 86_400_000;
      await archiveNow(run);
      const { archive } = await product.whole.query("{ archive { disposedSegments } }");
      ok((await run.tasks("", "id")).length < before.length || archive.disposedSegments === 0);
      await answersOf(run);
      await sealLog(product.whole);
      deepStrictEqual((await verifyLog(product.whole, { deep: true })).problems, []);
      deepStrictEqual(await damagedStreams(product.whole), []);
    },
  },
};
