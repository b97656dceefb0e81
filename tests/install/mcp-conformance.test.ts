import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { createPerdure } from "../../src/index.ts";
import { configWith } from "../support/config.ts";
import { spawnProgram } from "../support/process.ts";
import { scratchFolder, scratchStores } from "../support/scratch.ts";
import { scripted } from "../support/scripted-model.ts";

const asking = (flow) => flow.ask("Which?");
const askingTwo = (flow) => Promise.all([flow.ask("One?"), flow.ask("Two?")]);
const failing = () => Promise.reject(new Error("This tool fails on purpose."));

/** The suite calls tools by these names. Those that a workflow can be are workflows here. */
const TOOLS = {
  test_simple_text: () => "This is a simple text response for testing.",
  test_error_handling: failing,
  test_tool_with_progress: (flow) =>
    flow
      .sleep(100)
      .then(() => flow.sleep(100))
      .then(() => "Done."),
  test_logging_tool: () => "Done.",
  test_streaming_elicitation: asking,
  test_input_required_result_elicitation: asking,
  test_input_required_result_request_state: asking,
  test_input_required_result_multi_round: (flow) => asking(flow).then(() => asking(flow)),
  test_input_required_result_tampered_state: asking,
  greet: (_flow, { name }) => `Hello, ${name}!`,
  slow_compute: (flow, { seconds }) => (seconds ? flow.sleep(seconds * 1000).then(() => "Done.") : "Done."),
  failing_job: (flow) => flow.sleep(1500).then(failing),
  confirm_delete: asking,
  multi_input: askingTwo,
};

const RICH_SCHEMA = JSON.parse(`{
  "$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "additionalProperties": false,
  "$defs": { "address": { "$anchor": "addressDef", "type": "object", "properties": { "city": { "type": "string" } } } },
  "properties": { "name": { "type": "string" }, "address": { "$ref": "#/$defs/address" } },
  "allOf": [{ "anyOf": [{ "required": ["phone"] }, { "required": ["email"] }] }],
  "if": { "required": ["contactMethod"] }, "then": { "required": ["phone"] }, "else": { "required": ["email"] }
}`);

/** Runs the official suite, which sends no token, so the host adds one. Gives the scenarios that passed, and the counts. */
async function conformance(version) {
  const workflows = Object.fromEntries(
    Object.entries(TOOLS).map(([name, run]) => [name, { input: { type: "object" }, run }]),
  );
  workflows.json_schema_2020_12_tool = { input: RICH_SCHEMA, run: () => "Done." };
  const env = { ...(await scratchStores()), PERDURE_LOG_LEVEL: "error" };
  const perdure = await createPerdure(configWith({ model: scripted("Hello."), workflows }), {
    data: scratchFolder(),
    env,
  });
  onTestFinished(() => perdure.close());
  const server = createServer((request, response) => {
    request.headers.authorization = "Bearer operator";
    perdure.handler(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());

  const url = `http://127.0.0.1:${server.address().port}/mcp`;
  const args = ["--yes", `@modelcontextprotocol/conformance@${version}`, "server", "--url", url, "--suite", "all"];
  const run = spawnProgram("npx", args, {
    cwd: scratchFolder(),
    env: process.env,
  });
  await run.exited;
  const summary = run.stdout.slice(run.stdout.indexOf("=== SUMMARY"));
  console.log(summary);
  const passed = [...summary.matchAll(/✓ (\S+): [1-9]/g)].map(([, name]) => name);
  return { passed, total: /Total: (.*)/.exec(summary)?.[1] ?? run.stderr };
}

const IN_2025 = `server-initialize ping tools-list tools-call-simple-text tools-call-error tools-call-with-progress
  json-schema-2020-12 dns-rebinding-protection`.split(/\s+/);

const IN_2026 = `http-header-validation tasks-capability-negotiation tasks-wire-fields tasks-request-state-removal
  tasks-request-headers tasks-dispatch-and-envelope input-required-result-result-type input-required-result-tampered-state
  input-required-result-missing-input-response input-required-result-validate-input`.split(/\s+/);

// docs/guides/serve-agents-over-mcp.md says what the other scenarios ask for.
test("the MCP conformance suite for 2025 passes in all that the server offers", { timeout: 600_000 }, async () => {
  expect(await conformance("0.1.13")).toEqual({ passed: IN_2025, total: "12 passed, 22 failed" });
});

test.skipIf(Number.parseInt(process.versions.node, 10) < 22)(
  "the suite for 2026, which needs Node.js 22, passes in all that the server offers",
  { timeout: 600_000 },
  async () => {
    const passed = expect.arrayContaining([...IN_2025, ...IN_2026]);
    expect(await conformance("0.2.0-alpha.12")).toEqual({ passed, total: "155 passed, 45 failed" });
  },
);
