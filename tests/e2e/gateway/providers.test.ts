import { generateText, stepCountIs, tool } from "ai";
import { expect, test } from "vitest";
import { z } from "zod";
import { launch } from "../../support/app.ts";
import { png } from "../../support/files.ts";
import { outsider } from "../../support/gateway.ts";
import { inTurn, PROVIDER_NAMES, providerDouble } from "../../support/providers/double.ts";
import { resultOf, withWorkflow } from "../../support/workflows.ts";

const look = (thinking, page) => ({
  thinking,
  calls: [
    ["lookup", { page }],
    ["lookup", { page: page + 1 }],
  ],
});

test.each(PROVIDER_NAMES)(
  "%s gets its reasoning and an image, from a caller of the gateway and from a workflow",
  async (provider) => {
    const double = await providerDouble(provider, inTurn(look("First.", 1), look("Second.", 3), "Read."));
    const image = png();
    const run = async (flow) => {
      const lookup = tool({ inputSchema: z.object({ page: z.int() }), execute: (input) => flow.tool("lookup", input) });
      const messages = [
        {
          role: "user",
          content: [
            { type: "image", image },
            { type: "text", text: "Read it." },
          ],
        },
      ];
      return (
        await generateText({
          model: flow.model(),
          system: "Read.",
          messages,
          tools: { lookup },
          stopWhen: stepCountIs(5),
        })
      ).text;
    };
    const tools = { lookup: { effect: "read", input: z.object({ page: z.int() }), run: () => "Walruses." } };
    const api = await launch(withWorkflow(run, { model: double.model, tools }));
    const last = () => [double.requests.at(-1).signed, double.requests.at(-1).files.length, double.refusals];

    const url = `data:image/png;base64,${image.toString("base64")}`;
    const { messages, tasks } = await outsider(api).loop([
      { type: "image_url", image_url: { url } },
      { type: "text", text: "Read it." },
    ]);
    expect([messages.at(-1).content, tasks.length]).toEqual(["Read.", 1]);
    expect(last()).toEqual([["First.", "Second."], 1, []]);

    expect(await resultOf(api, await api.start({ agent: "flow" }))).toBe("Read.");
    expect(last()).toEqual([["First.", "Second."], 1, []]);
  },
);

test.each(["anthropic", "google"])(
  "%s takes other tools in mid-run, a late system message, an empty reply and a result's image",
  async (provider) => {
    const double = await providerDouble(provider, (seen) =>
      seen.step === 0 ? { thinking: "Hm.", calls: [["lookup", { page: 1 }]] } : "Read.",
    );
    const api = await launch({ model: double.model });
    const { ask } = outsider(api);
    const opening = [{ role: "user", content: "Read it." }];
    const { message } = await ask(opening);
    const image = { type: "image_url", image_url: { url: `data:image/png;base64,${png().toString("base64")}` } };
    const later = [
      { role: "tool", tool_call_id: message.tool_calls[0].id, content: [{ type: "text", text: "A scan." }, image] },
      { role: "assistant", content: "" },
      { role: "system", content: "Be brief." },
    ];
    const tools = [{ type: "function", function: { name: "other", parameters: { type: "object" } } }];
    expect((await ask([...opening, message, ...later], { tools })).message.content).toBe("Read.");
    expect([double.requests.at(-1).files.length, double.refusals]).toEqual([1, []]);
  },
);
