const HOUR_MS = 3_600_000;

const waitingFor = (run, reason) => run.tasks(`waitingFor: ${reason}`);
const wordOf = (run, task) => run.subjects.find(({ name }) => name === task.subject)?.word ?? "anyone";
const tell = (run, task) => run.api.send(task.id, `Go on, says ${wordOf(run, task)}.`);
const signal = (run, task) => run.api.signal(task.id, "paid", { by: wordOf(run, task) });

/** Tasks that wait for a person, a signal or a time. */
export const waits = {
  configure({ agent }) {
    agent.tools.push("ask_person", "sleep", "wait_for_signal");
  },
  calls: {
    ask: (_run, { word }) => ["ask_person", { question: `Is that right, ${word}?` }],
    sleep: () => ["sleep", { duration: "1h" }],
    signal: () => ["wait_for_signal", { name: "paid" }],
  },
  moves: {
    "send a message": (run) => run.onOneOf(run.tasks("status: [WAITING, RUNNING]"), (task) => tell(run, task)),
    "send a signal": (run) => run.onOneOf(waitingFor(run, "SIGNAL"), (task) => signal(run, task)),
    "let two hours pass": async ({ product }) => {
      product.now += 2 * HOUR_MS;
    },
  },
  async attend(run) {
    const asleep = await waitingFor(run, "TIMER");
    if (asleep.length > 0) run.product.now += 2 * HOUR_MS;
    const acted = [
      await run.onAll(waitingFor(run, "INPUT"), (task) => (task.question ? tell(run, task) : run.api.close(task.id))),
      await run.onAll(waitingFor(run, "SIGNAL"), (task) => signal(run, task)),
      await run.onAll(waitingFor(run, "BUDGET"), ({ id }) => run.api.raise(id, { steps: 1000 })),
    ];
    return asleep.length > 0 || acted.includes(true);
  },
};
