import { DBOS } from "@dbos-inc/dbos-sdk";
import { modelReply, toolResult } from "../support/workload.js";

export async function open(url) {
  const agent = DBOS.registerWorkflow(
    async (steps) => {
      const messages = [{ role: "user", content: "Work." }];
      for (let step = 0; ; step++) {
        messages.push(await DBOS.runStep(async () => modelReply(step >= steps), { name: "model" }));
        if (!messages.at(-1).tool_calls) return messages.at(-1).content;
        messages.push({ role: "tool", content: await DBOS.runStep(async () => toolResult(), { name: "work" }) });
      }
    },
    { name: "agent" },
  );
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: url,
    logLevel: "error",
    runAdminServer: false,
    enableOTLP: false,
  });
  await DBOS.launch();
  return agent;
}
