import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compared, fork, imported, settled } from "../../support/forks.ts";
import { memoryEndpoint } from "../../support/memory-http.ts";
import { launch } from "../../support/runtime.ts";
import { repliesIn } from "../../support/scripted-model.ts";
import { sharedPath } from "../../support/shared-data.ts";

const folder = sharedPath("data/trajectories");

describe.skipIf(!folder)("recorded runs", () => {
  test("each imports and forks to an identical run, and the diff names the step of a changed reply", {
    timeout: 180_000,
  }, async () => {
    let replies = [];
    const endpoint = memoryEndpoint((request) => replies[repliesIn(request)]);
    const api = await launch({ model: endpoint.model });
    const files = readdirSync(folder).filter((file) => file.endsWith(".json"));

    for (const [index, file] of files.entries()) {
      const { traj } = JSON.parse(readFileSync(join(folder, file), "utf8"));
      const [id] = await imported(api, { messages: traj });
      replies = traj.filter(({ role }) => role === "assistant");
      const same = await settled(api, await fork(api, id));
      expect([same.status, (await compared(api, id, same.id)).identical], file).toEqual(["COMPLETED", true]);

      const changed = index % replies.length;
      replies[changed] = { ...replies[changed], content: "Something else." };
      const { firstDifferentStep, steps } = await compared(api, id, (await settled(api, await fork(api, id))).id);
      expect([firstDifferentStep, steps.nodes.filter(({ kind }) => kind !== "SAME").length]).toEqual([changed + 1, 1]);
    }
  });
});
