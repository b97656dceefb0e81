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
    async "a prompt that cuts a text names a tool that it offers"({ world }) {
      const longest = new Map();
      const squeezed = new Set();
      const stranded = world.prompts.flatMap((prompt) => {
        // After a refusal for its length, a task may ask for a summary, or have no room left for the tool.
        // A notice that was written then names none, and stays as it is.
        const script = /script-\d+/.exec(prompt)?.[0];
        if (prompt.length < longest.get(script)) {
          squeezed.add(script);
          return [];
        }
        longest.set(script, prompt.length);
        const offered = (JSON.parse(prompt).tools ?? []).map((tool) => tool.function.name);
        return [...prompt.matchAll(/\[Cut: the first [^.]*\.(?: For more, use (\w+))?[^\]]*/g)]
          .filter(([, name]) => (name ? !offered.includes(name) : !squeezed.has(script)))
          .map(([notice]) => `${notice}, with the tools ${offered}`);
      });
      deepStrictEqual(stranded, []);
    },
  },
};
