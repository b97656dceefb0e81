import { ok } from "node:assert";
import { dumpOf, erase, eraseTask, rawDumpOf } from "../../../support/audit.ts";
import { answersOf, exportOf, memoriesOf } from "../answers.ts";

const around = (text, word) => text.slice(Math.max(0, text.indexOf(word) - 300), text.indexOf(word) + 100);

const comesFrom = (task, id, all) =>
  task !== undefined &&
  (task.id === id ||
    comesFrom(
      all.find((it) => it.id === (task.parent?.id ?? task.fork?.parentId)),
      id,
      all,
    ));

/** Erasing a subject, or a task that has none, whatever their tasks are doing. */
export const erasure = {
  prepare(run) {
    run.erased = [];
    run.erasedTask = undefined;
  },
  disruptions: {
    async "erase a subject"(run) {
      const [subject] = run.subjects;
      // An erasure takes two seconds, so a run has one.
      if (run.erased.length > 0 || (await run.tasks(`subject: "${subject.name}"`, "id")).length === 0) return false;
      const { completedAt } = await erase(run.api, subject.name);
      ok(completedAt, "The erasure did not complete.");
      run.subjects[0] = run.newSubject();
      run.erased.push({ ...subject, promptsBefore: run.world.prompts.length });
    },
    async "erase a task"(run) {
      const isOwnRoot = ({ goal, subject, parent, fork, trigger, kind }) =>
        goal?.startsWith("script") && subject === null && !parent && !fork && !trigger && kind === "REAL";
      const roots = (await run.tasks()).filter(isOwnRoot);
      return (
        !run.erasedTask &&
        run.onOneOf(roots, async ({ id }) => {
          ok((await eraseTask(run.api, id)).completedAt, "The erasure did not complete.");
          run.erasedTask = { id, others: roots.filter((other) => other.id !== id) };
        })
      );
    },
  },
  checks: {
    async "without the master key, the database shows nobody's words"(run) {
      const dump = await rawDumpOf(run.product.stores);
      const word = /(private|person|fact)\d+q|anyone|script-\d/.exec(dump)?.[0];
      ok(!word, `It shows ${around(dump, word ?? "")}`);
    },
    async "an erased task takes its children, forks and memories, and no other caller's task"(run) {
      if (!run.erasedTask) return;
      const all = await run.tasks();
      const family = all.filter((task) => comesFrom(task, run.erasedTask.id, all)).map(({ id }) => id);
      for (const id of family) {
        const kept = (await run.api.events(id)).find(({ content }) => content !== null);
        ok(!kept, `Task ${id} still has ${JSON.stringify(kept)}`);
      }
      const memories = (await memoriesOf(run)).flatMap((each) => each.memories.nodes);
      ok(!memories.some(({ taskId }) => family.includes(taskId)), "A memory of it is left.");
      for (const { id } of run.erasedTask.others)
        ok((await run.api.task(id)).goal !== null, `Task ${id} went with it.`);
    },
    async "nothing of an erased subject is in an answer, an export, the database or a later prompt"(run) {
      for (const { name, word, promptsBefore } of run.erased) {
        const erasedTasks = (await run.tasks()).filter(({ goal }) => goal === null);
        const places = {
          answers: JSON.stringify(await answersOf(run)),
          "the export of events": await exportOf(run, { what: "events" }),
          "the export of calls": await exportOf(run, { what: "calls", format: "csv" }),
          "a report": await exportOf(run, { what: "report", task: erasedTasks[0].id }),
          "the database": await dumpOf(run.product.stores),
          "a later prompt": run.world.prompts.slice(promptsBefore).join("\n"),
        };
        for (const [place, text] of Object.entries(places)) {
          for (const secret of [word, name]) ok(!text.includes(secret), `It is in ${place}: ${around(text, secret)}`);
        }
        const { events } = await run.api.query(`{ events(filter: { text: "${word}" }) { totalCount } }`);
        ok(events.totalCount === 0, "A search finds it.");
      }
    },
  },
};
