import { asks } from "../../../support/scripted-model.ts";

const forkable = async (run) => (await run.tasks()).filter(({ kind, goal }) => kind !== "MEMORY" && goal !== null);

const forkOn = (tools) => (run) =>
  run.onOneOf(forkable(run), ({ id, revision }) =>
    run.api.query("mutation ($input: ForkTaskInput!) { forkTask(input: $input) { id } }", {
      input: {
        taskId: id,
        tools,
        atRevision: run.chance.below(revision + 1),
        instructions: run.chance.of([undefined, "Follow the script with care."]),
      },
    }),
  );

/** Forks of any task at any revision, forks of those, dry runs and imports. */
export const forks = {
  moves: {
    "fork on recorded results": forkOn("RECORDED"),
    "fork on simulated tools": forkOn("SIMULATED"),
    "fork live": forkOn("LIVE"),
    async "make a dry run"(run) {
      const subject = run.someSubject();
      await run.api.query("mutation ($input: RehearseTaskInput!) { rehearseTask(input: $input) { id } }", {
        input: { agent: "agent", goal: run.newScript(subject).goal, subject: subject?.name },
      });
    },
    async "import a transcript"(run) {
      const subject = run.someSubject();
      const { goal, name, word } = run.newScript(subject);
      const messages = [
        { role: "user", content: goal },
        asks(["lookup", { note: word }]),
        { role: "tool", tool_call_id: "call_0", content: `Found ${word}.` },
        { role: "assistant", content: `Finished ${name} ${word}` },
      ];
      await run.api.query('mutation ($all: [JSON!]!) { importTasks(agent: "agent", transcripts: $all) { id } }', {
        all: [{ messages, subject: subject?.name }],
      });
    },
  },
};
