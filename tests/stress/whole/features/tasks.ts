import { deepStrictEqual, match, ok } from "node:assert";

const OPEN = "status: [QUEUED, RUNNING, WAITING, PAUSED]";

async function start(run, agent = "agent", more = {}) {
  const subject = run.someSubject();
  await run.api.start({ agent, goal: run.newScript(subject).goal, subject: subject?.name, ...more });
}

/** Starting and steering tasks, and restarting the process under them. */
export const tasks = {
  always: true,
  moves: {
    "start a task": (run) => start(run),
    "start two tasks": (run) => Promise.all([start(run), start(run, "staged")]),
    "start a conversation": (run) => start(run, "agent", { conversation: true }),
    "let held work go on": async ({ world }) => world.held.size > 0 && world.releaseAll(),
    "resume a task": (run) => run.onOneOf(run.tasks("status: [PAUSED]"), ({ id }) => run.api.resume(id)),
  },
  disruptions: {
    "cancel a task": (run) => run.onOneOf(run.tasks(OPEN), ({ id }) => run.api.cancel(id, "Not wanted.")),
    "pause a task": (run) => run.onOneOf(run.tasks("status: [WAITING]"), ({ id }) => run.api.pause(id)),
    restart: (run) => run.product.restart(),
  },
  mishaps: {
    "a reply that is slow in coming": async ({ world, request, response }) => {
      const closed = new AbortController();
      response.on("close", () => closed.abort());
      const goesOn = await world.hold({ prompt: JSON.stringify(request.messages) }, closed.signal);
      if (!goesOn) world.bill(response);
      return !goesOn;
    },
  },
  prepare(run) {
    run.resumed = new Set();
  },
  /** A task that pauses again after it was resumed needs more than a person can do here. */
  async attend(run) {
    const paused = (await run.tasks("status: [PAUSED]")).filter(({ id }) => !run.resumed.has(id));
    return run.onAll(paused, ({ id }) => run.resumed.add(id) && run.api.resume(id));
  },
  checks: {
    async "no task is stuck without a stated reason"(run) {
      const all = await run.tasks();
      const isOpen = ({ status }) => !["COMPLETED", "FAILED", "CANCELLED"].includes(status);
      for (const task of all.filter(({ status }) => status !== "COMPLETED" && status !== "CANCELLED")) {
        const isErased = task.goal === null;
        const waitsForChild =
          task.waitingFor.join() === "CHILDREN" && all.some((child) => child.parent?.id === task.id && isOpen(child));
        const saysWhy = ["PAUSED", "FAILED"].includes(task.status) && (task.error || isErased);
        ok(waitsForChild || saysWhy, JSON.stringify(task));
      }
    },
    async "a completed task has the model's whole answer"(run) {
      for (const { id, kind, goal, reply, conversation, isWorkflow } of await run.tasks("status: [COMPLETED]")) {
        if (goal === null || conversation || isWorkflow || kind === "MEMORY" || kind === "IMPORTED") continue;
        match(String(reply), /^Finished script-\d+ /, `Task ${id} completed with ${JSON.stringify(reply)}.`);
      }
    },
    async "the product logs no error, and sends nothing that a strict server refuses"({ product, world }) {
      deepStrictEqual([...product.logged.filter(({ level }) => level === "error"), ...world.complaints], []);
    },
  },
};
