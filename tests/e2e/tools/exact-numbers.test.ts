import { expect, test } from "vitest";
import { z } from "zod";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const ID = "7301122334455667701";
const input = { type: "object" };

test("an integer that a number cannot hold is refused, from the model and from an approver, and its string is sent exact", async () => {
  const shop = await backend(() => "gone");
  const runs = [];
  const http = { method: "DELETE", url: `${shop.url}/posts/{id}` };
  const tools = {
    remove: { input, http },
    own: { input, run: (args) => runs.push(args) },
    coerced: { input: z.object({ id: z.coerce.number() }), http },
    gated: { input, http, approval: true },
  };
  const model = scripted(
    asks(
      ["remove", `{"id":${ID}}`],
      ["own", `{"ids":[-${ID}]}`],
      ["gated", `{"id":${ID}}`],
      ["coerced", { id: ID }],
      ["gated", { id: 1 }],
    ),
    "Done.",
  );
  const api = await launch({ model, tools });
  const id = await api.start();
  const call = await api.untilCall(id, "AWAITING_APPROVAL");
  const edit = `mutation { approveToolCall(id: "${call.id}", arguments: { id: ${ID} }) { id } }`;
  await expect(api.query(edit)).rejects.toMatchObject(refusal("BAD_USER_INPUT", "Write it as a string"));
  await api.approve(call.id, { arguments: { id: ID } });
  await api.until(id, "COMPLETED");
  expect([shop.requests.map(({ url }) => url), runs]).toEqual([[`/posts/${ID}`], []]);
  expect(toolResults(model.requests.at(-1)).slice(0, 4)).toEqual([
    ...times(3, () => expect.stringContaining(`${ID} is too large to be kept exact`)),
    expect.stringContaining("schema turns an argument"),
  ]);
  await expect(api.start({ context: { account: Number(ID) } })).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "context"),
  );
});
