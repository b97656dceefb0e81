import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { runTurns } from "../../support/app.ts";
import { shop, TRIP, UNDOS, undone } from "../../support/scenes/compensation.ts";

test("on request, finished calls are undone in reverse, once, and those that cannot be are listed", async () => {
  const { tools, log } = shop();
  const { api, id } = await runTurns(TRIP, { tools });
  expect(await api.fields(id, UNDOS)).toEqual({ compensation: null });
  await expect(api.as("approver").compensate(id)).rejects.toMatchObject(refusal("FORBIDDEN"));
  await api.compensate(id);
  expect(await undone(api, id)).toEqual(["reserve UNDONE", "email IMPOSSIBLE", "pay UNDONE"]);
  await api.compensate(id);
  await undone(api, id);
  expect(log).toMatchObject([
    { name: "pay" },
    {
      name: "reserve",
      input: { seat: 1 },
      result: { receipt: "reserve" },
      originalKey: `${id}.1.0`,
      idempotencyKey: `${id}.1.0.undo1`,
    },
  ]);
  const listed = (await api.query("{ toolCalls { nodes { id } } }")).toolCalls.nodes;
  expect(listed).toEqual((await api.calls(id)).map((call) => ({ id: call.id })));
  expect(listed).toHaveLength(6);
});
