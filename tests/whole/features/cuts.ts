import { deepStrictEqual } from "node:assert";
import { z } from "zod";

const NOTICE = /For more, use read_result with the call \\"([^\\]+)\\" and the offset (\d+)/;

/** Results that are too long for a prompt, in an agent that lists no tool for reading them. */
export const cuts = {
  configure({ config }) {
    config.tools.long = {
      input: z.object({ note: z.string() }),
      effect: "read",
      run: ({ note }) => `${"-".repeat(33_000)} ${note}`,
    };
  },
  calls: {
    "a long result": (_run, { word }) => ["long", { note: word }],
    "read on":
      (_run, { word }) =>
      (request) => {
        const [, call, offset] = NOTICE.exec(JSON.stringify(request.messages)) ?? [];
        return call ? ["read_result", { call, offset: Number(offset) }] : ["long", { note: word }];
      },
  },
  checks: {
    async "a prompt that cuts a result names a tool that it offers"({ world }) {
      const cut = world.prompts
        .filter((prompt) => prompt.includes("[Cut: the first"))
        .map((prompt) => JSON.parse(prompt));
      const isStranded = ({ messages, tools = [] }) => {
        const named = [...JSON.stringify(messages).matchAll(/are shown\.(?: For more, use (\w+))?/g)];
        return named.some(([, name]) => !tools.some((tool) => tool.function.name === name));
      };
      deepStrictEqual(cut.filter(isStranded).length, 0);
    },
  },
};
