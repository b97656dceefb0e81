import { expect, test } from "vitest";
import { messageOf } from "../../../src/domain/core/errors.ts";
import { waitForSlice } from "../../../src/runtime/core/slices.ts";
import { runTurns } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { asks, sendJson } from "../../support/scripted-model.ts";

const explode = () => {
  throw new Error("Do not look.");
};
const nested = (levels) => `${"[".repeat(levels)}${"]".repeat(levels)}`;

function revoked() {
  const { proxy, revoke } = Proxy.revocable({}, {});
  revoke();
  return proxy;
}

function cycle() {
  const value = {};
  return Object.assign(value, { value });
}

const ODD_THROWS = {
  objectMessage: () => Object.assign(new Error(), { message: { code: "declined" } }),
  cyclicMessage: () => Object.assign(new Error(), { message: cycle() }),
  throwingMessage: () => Object.defineProperty(new Error(), "message", { get: explode }),
  throwingName: () => Object.defineProperty(new Error("No."), "name", { get: explode }),
  bare: () => Object.create(null),
  symbol: () => Symbol("no"),
  nothing: () => undefined,
  revoked,
};

test("whatever is thrown has a message that is text", () => {
  for (const make of Object.values(ODD_THROWS)) expect(messageOf(make())).toMatch(/./);
  expect(messageOf(ODD_THROWS.objectMessage())).toBe('{"code":"declined"}');
});

test("a tool that throws an odd value fails once, as any other does", async () => {
  const runs = [];
  const tools = Object.fromEntries(
    Object.entries(ODD_THROWS).map(([name, make]) => {
      const run = () => {
        runs.push(name);
        throw make();
      };
      return [name, { effect: "idempotent", retries: 0, run }];
    }),
  );
  const { api, id, results } = await runTurns([asks(...Object.keys(tools))], { tools });
  expect(runs).toEqual(Object.keys(tools));
  expect((await api.calls(id)).map(({ status }) => status)).toEqual(runs.map(() => "FAILED"));
  expect([results[0], api.logged]).toEqual(['Error: {"code":"declined"}', []]);
});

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

test("the event loop turns between any two large pieces of work", async () => {
  const order = [];
  const work = async () => {
    await waitForSlice(6_000_000);
    order.push("work");
    setImmediate(() => order.push("turn"));
  };
  await Promise.all(times(3, work));
  expect(order.slice(0, 5)).toEqual(["work", "turn", "work", "turn", "work"]);
});
