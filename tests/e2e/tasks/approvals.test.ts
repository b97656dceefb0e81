import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { awaitingOn } from "../../support/scenes/approvals.ts";

const awaiting = awaitingOn(launch);

test("twenty simultaneous approvals, through two servers, run the tool once", async () => {
  const { api, id, run, call, parts } = await awaiting(true);
  const servers = [api, await launch(parts, api.stores)];
  const asPerson = (n) => servers[n % 2].as("relay", { "Perdure-On-Behalf-Of": `person-${n}` });
  const outcomes = await Promise.allSettled(times(20, (n) => asPerson(n).approve(call)));
  await api.until(id, "COMPLETED");
  expect(run).toHaveBeenCalledTimes(1);
  expect(outcomes.flatMap(({ reason }) => reason?.code ?? [])).toEqual(times(19, () => "CONFLICT"));
});

test("two approvers are two people, neither of them the starter, also behind a relay", async () => {
  const { api, id, run, call } = await awaiting({ approvers: 2, excludeStarter: true });
  const relayFor = (person) => api.as("relay", { "Perdure-On-Behalf-Of": encodeURIComponent(person) });
  await expect(api.approve(call)).rejects.toMatchObject(refusal("FORBIDDEN", "starter"));
  await expect(relayFor("admin").approve(call)).rejects.toMatchObject(refusal("FORBIDDEN", "starter"));
  await api.as("approver").approve(call);
  expect(await relayFor("approver").approve(call)).toMatchObject({
    status: "AWAITING_APPROVAL",
    approvals: [{ actor: "approver" }],
  });
  expect(run).not.toHaveBeenCalled();
  await relayFor("财务").approve(call, { comment: "Checked." });
  await api.until(id, "COMPLETED");
  const found = await api.query(
    '{ toolCalls(filter: { approvedBy: "财务", auditFields: { order: "1182" } }) { nodes { approvals { actor onBehalfOf comment } } } }',
  );
  expect(found.toolCalls.nodes[0].approvals[1]).toEqual({ actor: "relay", onBehalfOf: "财务", comment: "Checked." });
});

test("cancel closes the approval, gives the call a result, and locks nothing", async () => {
  const { api, id, run, call } = await awaiting(true, { start: { conversation: true, subject: "customer-1" } });
  await api.cancel(id, "Changed my mind.");
  expect(await api.task(id)).toMatchObject({ status: "CANCELLED", waitingFor: [], error: "Changed my mind." });
  expect(await api.calls(id)).toMatchObject([
    { status: "CANCELLED", result: { error: expect.stringContaining("cancelled") } },
  ]);
  expect(
    (await api.query("{ toolCalls(filter: { status: [AWAITING_APPROVAL] }) { totalCount } }")).toolCalls.totalCount,
  ).toBe(0);
  await expect(api.approve(call)).rejects.toMatchObject(refusal("CONFLICT", "CANCELLED"));
  await expect(api.send(id, "Hello?")).rejects.toMatchObject(refusal("CONFLICT", "CANCELLED"));
  await api.until(await api.start({ conversation: true, subject: "customer-1" }), "APPROVAL");
  expect(run).not.toHaveBeenCalled();
});
