import { BaseSequencer } from "vitest/node";

const LONGEST = /tests\/stress\/(docs|simulation|whole)\//;
const LONG = /tests\/(stress|e2e\/(release|tenants|console|docs|operations))\/|\.scaled\.test\.ts$/;

/** On a fresh clone Vitest starts small files last. Many of these are small and slow, so the other workers would sit idle. */
export class LongestFirst extends BaseSequencer {
  async sort(files) {
    const byProject = new Map();
    for (const file of await super.sort(files))
      byProject.set(file.project, [...(byProject.get(file.project) ?? []), file]);
    const rank = ({ moduleId }) => (LONGEST.test(moduleId) ? 0 : LONG.test(moduleId) ? 1 : 2);
    return [...byProject.values()].flatMap((own) => own.sort((a, b) => rank(a) - rank(b)));
  }
}
