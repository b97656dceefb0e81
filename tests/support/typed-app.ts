/** A program that must compile against the package's declarations. Each expected error is checked too. */
export const TYPED_APP = `
import { type Config, createPerdure, defineConfig, defineWorkflow, z } from "perdure";
import { createClient } from "perdure/client";

const config = defineConfig({
  models: { default: { script: ["Hello."] } },
  tools: { echo: { description: "Echoes.", run: (input, context) => [input, context.idempotencyKey] } },
  agents: {
    support: { instructions: "Help." },
    triage: {
      instructions: "Sort.",
      result: z.object({ urgent: z.boolean() }),
      verify: { checks: { any: (answer, context) => answer.urgent || context.taskId } },
    },
  },
  workflows: {
    add: defineWorkflow({
      input: z.object({ n: z.number(), by: z.number().default(1) }),
      run: async (_flow, { n, by }) => ({ sum: n + by, at: new Date() }),
    }),
    inline: { run: (flow) => flow.step("one", () => 1) },
  },
});
export const plain: Config = config;

const client = createClient<typeof config>({ url: "/", token: "t" });
for (const each of [client, await createPerdure(config)]) {
  await each.start({ agent: "support", goal: "Hi." });
  // @ts-expect-error
  await each.start({ agent: "suport", goal: "Hi." });
  // @ts-expect-error
  await each.start({ agent: "add", input: { n: "1" } });
  // @ts-expect-error
  await each.start({ agent: "add" });
  const added = await each.result((await each.start({ agent: "add", input: { n: 1 } })).id);
  if (added.status === "COMPLETED") added.result satisfies { sum: number; at: string };
  // @ts-expect-error
  added.result.sum;
  const sorted = await each.result(await each.start({ agent: "triage", goal: "Hi." }));
  sorted.result?.urgent satisfies boolean | undefined;
  // @ts-expect-error
  sorted.result?.urgnt;
  (await each.result(await each.start({ agent: "inline" }))).result satisfies number | null;
  await each.result("any id");
}
await createClient({ url: "/", token: "t" }).start({ agent: "any", input: 1 });
await createClient<Config>({ url: "/", token: "t" }).start({ agent: "any", goal: "Hi." });
const embedded = await createPerdure({ models: { default: { script: ["Hi."] } }, agents: { a: { instructions: "Hi." } } });
// @ts-expect-error
await embedded.start({ agent: "b", goal: "Hi." });

// @ts-expect-error
defineConfig({ agents: { a: { instructions: "Hi.", tols: [] } } });
// @ts-expect-error
defineConfig({ agnts: {} });
`;

export const STRICT = [
  "--ignoreConfig",
  "--noEmit",
  "--strict",
  "--skipLibCheck",
  "--module",
  "nodenext",
  "--target",
  "es2023",
];
