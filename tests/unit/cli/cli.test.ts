import { expect, test } from "vitest";
import { createProgram } from "../../../src/cli/program.ts";

test("every command that is a client prints JSON on request", () => {
  const leaves = createProgram().commands.flatMap((command) =>
    command.commands.length > 0 ? command.commands : command,
  );
  const withoutJson = leaves.filter(({ options }) => !options.some(({ long }) => long === "--json"));
  expect(withoutJson.map((command) => command.name())).toEqual(["init", "serve", "demo"]);
});
