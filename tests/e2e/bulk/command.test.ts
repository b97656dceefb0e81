import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { command } from "../../support/command.ts";
import { scripted } from "../../support/scripted-model.ts";
import { first } from "../../support/tenants.ts";

test("the commands take one task or filters, try first, follow to the end and name what they could not change", async () => {
  let isDown = true;
  const model = scripted((request) => {
    if (!isDown) return "Done.";
    if (request.messages[1].content.includes("blank")) return "";
    throw Object.assign(new Error("No credit."), { status: 402 });
  });
  const api = await launch({ model });
  const perdure = (...args) => command(args, { env: { PERDURE_URL: api.url, PERDURE_TOKEN: "admin" } });
  const [a, b, failed] = [await api.start(), await api.start(), await api.start({ goal: "Be blank." })];
  await Promise.all([api.until(a, "PAUSED"), api.until(b, "PAUSED"), api.until(failed, "FAILED")]);
  isDown = false;

  const { agentVersion } = await api.fields(a, "agentVersion");
  for (const [flags, ids] of [
    [["--cause", "no-answer"], undefined],
    [["--cause", "noanswer", "--retried", "false"], [failed]],
    [
      ["--paused-itself", "--agent-version", agentVersion, "--updated-since", "1h"],
      [a, b],
    ],
    [["--paused-itself", "false"], [failed]],
    [["--agent-version", "other"], []],
    [["--updated-until", "1h"], []],
  ]) {
    const { code, stdout } = await perdure("tasks", "--json", ...flags);
    expect(code === 0 ? JSON.parse(stdout).map(({ id }) => id) : undefined, flags.join(" ")).toEqual(ids);
  }
  for (const [args, problem] of [
    [["cancel"], "give a task, a filter"],
    [["cancel", "--tenant", "acme"], "give a task, a filter"],
    [["cancel", ""], "There is no task"],
    [["cancel", a, "--agent", "agent"], "not both"],
    [["cancel", a, "--dry-run"], "not with one task"],
    [["budget", "--all"], "give --steps"],
    [["bulk", "show", "x"], 'There is no bulk action "x"'],
  ])
    expect(await perdure(...args)).toMatchObject({ stdout: "", stderr: expect.stringContaining(problem) });

  expect(await perdure("resume", "--cause", "model", "--dry-run")).toEqual({
    code: 0,
    stdout: `${a}  CHANGED\n${b}  CHANGED\n`,
    stderr: "Dry run: 2 tasks would be changed, 0 skipped, and 0 would fail.\n",
  });
  expect(await first(api, "{ bulkActions { totalCount } }")).toEqual({ totalCount: 0 });
  expect(await perdure("resume", "--status", "paused,failed")).toMatchObject({
    code: 1,
    stdout: `${failed}  FAILED  Cannot resume: task ${failed} is FAILED.\nDONE: 2 of 3 tasks changed, 0 skipped, 1 failed.\n`,
    stderr: expect.stringContaining("1 task could not be changed."),
  });
  await Promise.all([a, b].map((id) => api.until(id, "COMPLETED")));

  const id = (await perdure("retry", "--all", "--detach", "--idempotency-key", "k")).stdout.trim();
  const shown = await perdure("bulk", "show", id, "--wait", "--json");
  expect([shown.code, JSON.parse(shown.stdout)]).toMatchObject([0, { kind: "RETRY", changed: 1, unchanged: [] }]);
  const { retriedAs } = await api.fields(failed, "retriedAs");
  expect((await perdure("retry", failed)).stdout).toContain(`${retriedAs}: `);
  expect((await perdure("bulk", "list")).stdout).toMatch(/RESUME +DONE .* admin .*"status".*\n.*RETRY +DONE/);
  expect(await perdure("bulk", "stop", id)).toMatchObject({ code: 1, stderr: expect.stringContaining("is done") });
});
