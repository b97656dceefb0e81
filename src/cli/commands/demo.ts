import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { ADMIN_TOKEN_FILE, DataFolder, DEFAULT_DATA_FOLDER } from "../../infra/data-folder.ts";
import { attend } from "../attend.ts";
import { Client } from "../client.ts";
import { statusText, usageText } from "../describe.ts";
import { type Server, startServer } from "../lifetime.ts";
import { type ServerOptions, serverCommand } from "../options.ts";
import { indented, print, table } from "../output.ts";
import { mutate } from "../records.ts";

const AGENT = "daily-brief";
const GOAL = "Brief the team on today's news about Postgres.";

const exampleFile = (name: string) => fileURLToPath(new URL(`../../../examples/daily-brief/${name}`, import.meta.url));

/** What the example's `local.ts` gives. */
interface Surroundings {
  environment: Record<string, string>;
  notices: string[];
  stop(): void;
}

export function addDemo(program: Command): void {
  serverCommand(program, "demo", "run the daily-brief example, and leave its server up")
    .option("--exit", "stop the server when the example has run")
    .action(demo);
}

async function demo(options: ServerOptions & { exit?: boolean }): Promise<void> {
  const { importFresh, loadConfigFile } = await import("../../infra/config/file.ts");
  const library = await import("../../index.ts");
  const { startSurroundings } = await importFresh(exampleFile("local.ts"), library);
  const start = startSurroundings as (briefs: string, onPost: (text: string) => void) => Promise<Surroundings>;
  const surroundings = await start(new DataFolder(options.data).file("briefs"), (text) => {
    print(`\nThe local webhook received:\n${indented(text.trim(), "  | ")}\n`);
  });
  Object.assign(process.env, surroundings.environment);

  const server = await startServer(
    await loadConfigFile(exampleFile("perdure.config.ts"), library, process.env),
    options,
    "error",
  );
  print(`Perdure is listening on ${server.app.url}/graphql\n${surroundings.notices.join("\n")}\n`);
  const shown = runExample(server, options).then(() => (options.exit ? server.app.stop() : server.stopped));
  await Promise.race([shown, server.stopped]);
  surroundings.stop();
}

async function runExample({ app, folder }: Server, options: ServerOptions & { exit?: boolean }): Promise<void> {
  const client = await Client.connect({ url: app.url, data: options.data });
  const input = { agent: AGENT, goal: GOAL };
  const { id } = await mutate<{ id: string }>(client, "startTask", { input: ["StartTaskInput!", input] }, "id");
  print(`Task ${id}: ${GOAL}`);
  const task = await attend(client, id, {
    quiet: false,
    nextMessage: async () => undefined,
    async onApproval(call) {
      print(`  Waiting for approval: ${call.tool}. The webhook is local, so the demo approves it.`);
      await mutate(
        client,
        "approveToolCall",
        { id: ["ID!", call.id], comment: ["String", "Approved by the demo."] },
        "id",
      );
    },
  });
  print(`\n${statusText(task)}: ${usageText(task)}${task.error ? `\n${task.error}` : ""}`);
  if (task.status !== "COMPLETED") process.exitCode = 1;
  if (options.exit) return;

  const data = options.data === DEFAULT_DATA_FOLDER ? "" : ` --data ${options.data}`;
  const next = [
    ["Query it", `${app.url}/graphiql/#token=${await folder.read(ADMIN_TOKEN_FILE)}`],
    ["Read its history", `npx perdure tail ${id}${data}`],
    ["Approve one yourself", `npx perdure run ${AGENT} "Brief the team on news about TypeScript."${data}`],
    ["Write an agent", "docs/agents.md"],
  ];
  print(`\nThe server is still up; Ctrl-C stops it. Next:\n${indented(table(next))}`);
}
