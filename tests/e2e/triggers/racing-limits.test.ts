import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { deliver, onTrigger, SECRET } from "../../support/triggers.ts";

test("the limits on follow-ups and on a trigger's backlog hold when two servers race for them", async () => {
  const parts = {
    model: scripted(asks(...times(8, (n) => ["add_follow_up", { text: `Call ${n}.`, due: "2 days" }])), "Done."),
    agent: { tools: ["add_follow_up"] },
    triggers: { ticket: { agent: "agent", goal: "Handle it.", webhook: { secret: SECRET }, backlog: 3 } },
    limits: { openFollowUps: 5 },
  };
  const api = await launch(parts);
  const servers = [api, await launch(parts, api.stores)];

  const ids = await Promise.all(servers.map((server) => server.start()));
  for (const id of ids) await api.until(id, "COMPLETED");
  const calls = (await Promise.all(ids.map((id) => api.calls(id)))).flat();
  expect(calls.flatMap(({ error }) => error ?? [])).toEqual(times(11, () => expect.stringContaining("openFollowUps")));
  expect((await api.query("{ followUps { totalCount } }")).followUps.totalCount).toBe(5);

  await onTrigger(api, "pause", "ticket");
  const answers = await Promise.all(times(16, (n) => deliver(servers[n % 2], "ticket", `id${n}`, {})));
  const taken = answers.filter(({ status }) => status !== 429).map(({ status }) => status);
  expect(taken).toBeOneOf([[200], [200, 200], [200, 200, 200]]);
});
