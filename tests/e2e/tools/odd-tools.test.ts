import { expect, test } from "vitest";
import { runTurns } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { asks, sendJson } from "../../support/scripted-model.ts";

const explode = () => {
  throw new Error("Do not look.");
};
const nested = (levels) => `${"[".repeat(levels)}${"]".repeat(levels)}`;

function cycle() {
  const value = {};
  return Object.assign(value, { value });
}

test("an irreversible call has succeeded whatever it returns, and JSON that nests too deeply is kept as text", async () => {
  const shop = await backend((_request, response) => void sendJson(response, nested(20_000)));
  const tools = {
    deep: { run: () => JSON.parse(nested(3000)) },
    deeperOverHttp: { http: { url: shop.url } },
    deeper: { run: () => JSON.parse(nested(100_000)) },
    cycle: { run: cycle },
    bigint: { run: () => ({ id: 1n }) },
    getter: { run: () => Object.defineProperty({}, "id", { enumerable: true, get: explode }) },
  };
  const { api, id } = await runTurns([asks(...Object.keys(tools))], { tools });
  const calls = await api.calls(id);
  expect(calls.map(({ status, attempts }) => `${status} ${attempts}`)).toEqual(times(6, () => "SUCCEEDED 1"));
  expect(calls.map(({ result }) => result)).toEqual([
    nested(3000),
    nested(20_000),
    ...times(4, () => expect.stringContaining("The call succeeded, but its result was not kept.")),
  ]);
});
