import { expect } from "vitest";

/** Waits until so many calls are waiting for approval, in whichever tasks, and gives them. */
export async function waitingCalls(api, count = 1) {
  const fields = "id tool version arguments caution approversNeeded task { id agent trigger }";
  const text = `{ toolCalls(filter: { status: [AWAITING_APPROVAL] }) { nodes { ${fields} } } }`;
  const waiting = async () => (await api.query(text)).toolCalls.nodes;
  await expect.poll(waiting).toHaveLength(count);
  return waiting();
}
