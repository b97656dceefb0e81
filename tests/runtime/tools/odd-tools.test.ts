import { expect, test } from "vitest";
import { messageOf } from "../../../src/domain/core/errors.ts";
import { runTurns } from "../../support/runtime.ts";
import { asks } from "../../support/scripted-model.ts";

const explode = () => {
  throw new Error("Do not look.");
};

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
