import { Argument, type Command } from "commander";
import { ADMIN_TOKEN_FILE, DataFolder, DEFAULT_DATA_FOLDER } from "../../infra/core/data-folder.ts";
import { packageFile } from "../../infra/core/package.ts";
import { Client } from "../core/client.ts";
import { statusText, usageText } from "../core/describe.ts";
import { ApproveCallDocument, ForkTaskDocument, StartTaskDocument } from "../core/operations.ts";
import { type ServerOptions, serverCommand } from "../core/options.ts";
import { indented, print, table } from "../core/output.ts";
import { askAboutChecks, askForApproval } from "../tasks/approval-prompt.ts";
import { followTask, terminalPrompts } from "../tasks/interactive.ts";
import { signInFragment } from "./sign-in.ts";
import { type Server, startServer } from "./start-server.ts";

const EXAMPLES = ["daily-brief", "assistant", "fix-tests", "negotiate", "research-team"];

/** What `setUpDemo` in `examples/local.ts` returns. */
interface DemoSetup {
  agent: string;
  goal: string;
  config: string;
  subject?: string;
  before?: string[];
  another?: string;
  environment: Record<string, string>;
  notices: string[];
  /** Whether the demo may approve calls to this tool by itself. */
  approves(tool: string): boolean;
  stop(): void;
}

type Options = ServerOptions & { exit?: boolean };

export function addDemo(program: Command): void {
  serverCommand(program, "demo", "run an example, and leave its server up")
    .addArgument(new Argument("[example]").choices(EXAMPLES).default("daily-brief"))
    .option("--exit", "stop the server when the example has run")
    .action(demo);
}

async function demo(name: string, options: Options): Promise<void> {
  const { importFresh, loadConfigFile } = await import("../../infra/config-file/file.ts");
  const library = await import("../../index.ts");
  const data = new DataFolder(options.data);
  const cache = await data.privateFolder("cache");
  const { setUpDemo } = await importFresh(packageFile("examples/local.ts"), library, cache);
  const { default: example } = await importFresh(packageFile("examples", name, "demo.ts"), library, cache);
  const start = setUpDemo as (example: unknown, data: string, say: typeof print) => Promise<DemoSetup>;
  const setup = await start(example, data.path, print);
  Object.assign(process.env, setup.environment);
  const config = await loadConfigFile(packageFile("examples", name, setup.config), library, process.env, cache);
  let server = await startServer(config, options, "error");
  print(`Perdure is listening on ${server.app.url}/graphql\n${setup.notices.join("\n")}\n`);
  if (setup.before) {
    for (const goal of setup.before) await runTask(server, { ...setup, goal }, options);
    await server.app.stop();
    server = await startServer(config, options, "error");
    print("The server has been restarted.\n");
  }
  const shown = runExample(server, setup, options).then(() => (options.exit ? server.app.stop() : server.stopped));
  await Promise.race([shown, server.stopped]);
  setup.stop();
}

async function runTask(
  { app }: Server,
  { agent, goal, subject, approves }: DemoSetup,
  options: Options,
): Promise<string> {
  const client = await Client.connect({ url: app.url, data: options.data });
  const { id } = (await client.request(StartTaskDocument, { input: { agent, goal, subject } })).task;
  print(`Task ${id}: ${goal}`);
  const task = await followTask(client, id, {
    ...terminalPrompts(client),
    async allowsChecks(problem) {
      if (!approves("shell")) return askAboutChecks(problem);
      print("  The checks run commands without a sandbox. They stay on this machine, so the demo allows it.");
      return true;
    },
    async onApproval(call) {
      if (!approves(call.tool)) return askForApproval(client, call);
      print(`  Waiting for approval: ${call.tool}. It stays on this machine, so the demo approves it.`);
      await client.request(ApproveCallDocument, { id: call.id, comment: "Approved by the demo." });
    },
  });
  print(`\n${statusText(task)}: ${usageText(task)}${task.error ? `\n${task.error}` : ""}`);
  if (task.status !== "COMPLETED") process.exitCode = 1;
  return id;
}

/** Starts more tasks, so that the console has a fork to compare and a call to approve. */
async function addSampleTasks({ app }: Server, agent: string, goal: string, taskId: string, options: Options) {
  const client = await Client.connect({ url: app.url, data: options.data });
  await client.request(ForkTaskDocument, { input: { taskId, message: goal, tools: "SIMULATED" } });
  await client.request(StartTaskDocument, { input: { agent, goal } });
  print("\nThe console also has a simulated fork of this task, and another task that will wait for your approval.");
}

async function runExample(server: Server, setup: DemoSetup, options: Options): Promise<void> {
  const { app, folder } = server;
  const { agent, goal, subject } = setup;
  const id = await runTask(server, setup, options);
  if (options.exit) return;
  if (setup.another) await addSampleTasks(server, agent, setup.another, id, options);
  const signIn = await signInFragment(folder);

  const data = options.data === DEFAULT_DATA_FOLDER ? "" : ` --data ${options.data}`;
  const next = [
    ["Open the console", `${app.url}/${signIn}`],
    ["Query it", `${app.url}/graphiql/${signIn}`],
    ...(signIn ? [] : [["Sign in", `with the token in ${folder.file(ADMIN_TOKEN_FILE)}`]]),
    ["Read its history", `npx perdure tail ${id}${data}`],
    ["Run it yourself", `npx perdure run ${agent} "${goal}"${subject ? ` --subject ${subject}` : ""}${data}`],
    ["Write an agent", "npx perdure init"],
  ];
  print(`\nThe server is still up; Ctrl-C stops it. Next:\n${indented(table(next))}`);
}
