import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { command } from "../../support/command.ts";
import { perdureExits } from "../../support/process.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

test("with 105 tasks, events, replay and eval take them all, and a limit says that it left some out", async () => {
  const isBroken = ({ messages }) => messages[0].content.includes("Broken.") && /^Old/.test(messages[1].content);
  const model = scripted((request) => (isBroken(request) ? asks("look") : "Done."), "Done.");
  const api = await launch({ model, tools: { look: { effect: "read", run: () => "Seen." } } });
  const cli = (...args) => command([...args, "--url", api.url, "--token", "admin"]);
  for (let n = 0; n < 105; n++) await api.start({ goal: `${n < 5 ? "Old" : "New"} ${n}` });
  const completed = async () =>
    (await api.query("{ tasks(filter: { status: [COMPLETED] }) { totalCount } }")).tasks.totalCount;
  await expect.poll(completed).toBe(105);

  const [all, text, some, exact, replayed] = await Promise.all([
    cli("events", "--type", "TaskStarted", "--json"),
    cli("events", "--type", "TaskStarted"),
    cli("events", "--type", "TaskStarted", "--json", "--limit", "100"),
    cli("tasks", "--json", "--limit", "105"),
    cli("replay", "--since", "7d"),
  ]);
  expect([all, some, exact].map(({ stdout, stderr }) => [JSON.parse(stdout).length, stderr])).toEqual([
    [105, ""],
    [100, expect.stringContaining("Stopped at 100")],
    [105, ""],
  ]);
  expect(text.stdout.match(/TaskStarted/g)).toHaveLength(105);
  expect(replayed.stdout).toContain("of 105 tasks");

  const evaluated = await cli(
    "eval",
    "--agent",
    "agent",
    "--since",
    "7d",
    "--instructions",
    "Broken.",
    "--runs",
    "1",
    "--concurrency",
    "20",
  );
  expect([evaluated.code, evaluated.stderr]).toEqual([1, expect.stringContaining("5 of 105 cases regressed")]);
});

test("a comparison counts the differences that it does not list", async () => {
  const fields = (request) => Object.fromEntries(times(25, (n) => [`field${n}`, request.messages[1].content[0]]));
  const model = scripted((request) => asks(["look", fields(request)]), "Done.");
  const api = await launch({
    model,
    tools: { look: { input: { type: "object" }, effect: "read", run: () => "Seen." } },
  });
  const ids = await Promise.all(["a", "b"].map((goal) => api.start({ goal })));
  for (const id of ids) await api.until(id, "COMPLETED");
  const { stdout } = await perdureExits(["diff", ...ids, "--url", api.url, "--token", "admin"], {});
  expect(stdout).toContain("(5 more differences)");
});
