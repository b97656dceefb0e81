import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { memoryEndpoint } from "../../support/memory-http.ts";
import { launch } from "../../support/runtime.ts";
import { repliesIn, toolResults } from "../../support/scripted-model.ts";
import { sharedPath } from "../../support/shared-data.ts";

const folder = sharedPath("data/trajectories");
const files = folder ? readdirSync(folder).filter((file) => file.endsWith(".json")) : ["absent"];

describe.skipIf(!folder)("recorded runs, played through the API as conversations", () => {
  test.each(files)("%s makes the recorded calls in order", async (file) => {
    const { traj } = JSON.parse(readFileSync(join(folder, file), "utf8"));
    const [system, users, replies, results] = ["system", "user", "assistant", "tool"].map((role) =>
      traj.filter((turn) => turn.role === role),
    );
    const recorded = replies
      .flatMap(({ tool_calls }) => tool_calls ?? [])
      .map(({ function: call }) => [call.name, JSON.parse(call.arguments)]);

    const ran = [];
    const tools = Object.fromEntries(
      recorded.map(([name]) => [name, { run: (input) => results[ran.push([name, input]) - 1].content }]),
    );
    const endpoint = memoryEndpoint((request) => replies[repliesIn(request)] ?? "The recording ends here.");
    const api = await launch({ model: endpoint.model, tools, agent: { instructions: system[0].content } });

    const id = await api.start({ goal: users[0].content, conversation: true });
    for (const { content } of users.slice(1)) {
      await api.until(id, "INPUT");
      await api.send(id, content);
    }
    await api.until(id, "INPUT");

    expect(ran).toEqual(recorded);
    expect((await api.calls(id)).map((call) => [call.tool, call.arguments])).toEqual(recorded);
    expect(toolResults(endpoint.requests.at(-1))).toEqual(results.map(({ content }) => content));
    const spoken = traj
      .filter(({ role, content }) => (role === "user" || role === "assistant") && content)
      .map(({ content }) => content);
    expect((await api.messages(id)).map(({ text }) => text).slice(0, spoken.length)).toEqual(spoken);
    const requested = (await api.events(id)).filter(({ type }) => type === "ModelRequested");
    expect(await Promise.all(requested.map(({ revision }) => api.request(id, revision)))).toEqual(endpoint.requests);
  });
});
