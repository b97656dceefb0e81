import { expect, test } from "vitest";
import { parseArguments } from "../../../src/domain/task/call-payloads.ts";
import { refusal } from "../../support/api-client.ts";
import { launch, runTurns } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const limits = { jsonValues: 100 };
const objects = (count) => ({ items: times(count, () => ({})) });
const nested = (levels) => `{"a":${"[".repeat(levels)}${"]".repeat(levels)}}`;

test("a model's arguments past a limit run nothing, a result of too many values is kept as text, and both can be listed", async () => {
  const shop = await backend(() => objects(100));
  const ran = [];
  const { api, id, results } = await runTurns(
    [asks(["save", objects(100)], ["save", nested(20_000)], ["save", objects(98)], "list", "remote")],
    {
      limits,
      tools: {
        save: { effect: "idempotent", input: { type: "object" }, run: (input) => ran.push(input) },
        list: { effect: "read", run: () => objects(100) },
        remote: { effect: "read", http: { url: shop.url } },
      },
    },
  );
  expect(results.slice(0, 2)).toEqual([
    expect.stringContaining("limits.jsonValues is 100"),
    expect.stringContaining("limits.jsonDepth is 64"),
  ]);
  expect(ran).toEqual([objects(98)]);
  const calls = await api.calls(id);
  expect(calls[1].arguments).toBe(nested(20_000));
  expect(calls.slice(3).map(({ status, result }) => [status, result])).toEqual(
    times(2, () => ["SUCCEEDED", JSON.stringify(objects(100))]),
  );
  expect((await api.query("{ events { totalCount } }")).events.totalCount).toBeGreaterThan(5);
  expect(api.logged).toEqual([]);
});

test("arguments in the log that no config would allow stay text", () => {
  expect(parseArguments(`[${"0,".repeat(1_000_000)}0]`)).toBeUndefined();
  expect(parseArguments(nested(1000))).toBeUndefined();
  expect(parseArguments(nested(999))).toHaveProperty("a");
});

test("an import is held to the limits inside its calls' arguments and on its subject, and then imports nothing", async () => {
  const api = await launch({ model: scripted("Done."), limits });
  const transcript = (args, subject = null) => ({
    subject,
    messages: [{ role: "user", content: "Go." }, asks(["save", args])],
  });
  const imported = (...transcripts) =>
    api.query('mutation ($transcripts: [JSON!]!) { importTasks(agent: "agent", transcripts: $transcripts) { id } }', {
      transcripts,
    });
  const cases = [
    [transcript(nested(64)), "step 1 of transcripts[1] nests too deeply: limits.jsonDepth"],
    [transcript(objects(100)), "limits.jsonValues"],
    [transcript({}, "x".repeat(1025)), "limits.nameBytes"],
  ];
  for (const [bad, text] of cases)
    await expect(imported(transcript({}), bad)).rejects.toMatchObject(refusal("LIMIT_EXCEEDED", text));
  expect((await api.query("{ tasks(filter: { kind: [IMPORTED] }) { totalCount } }")).tasks.totalCount).toBe(0);
  expect((await imported(transcript(nested(63)))).importTasks).toHaveLength(1);
});
