import { readdirSync, readFileSync } from "node:fs";
import {
  getNamedType,
  getNullableType,
  isEnumType,
  isInputObjectType,
  isListType,
  isNonNullType,
  parse,
} from "graphql";
import { expect, test, vi } from "vitest";
import { checkRequestShape } from "../../../src/api/core/limits.ts";
import { checkPageSizes } from "../../../src/api/core/query-size.ts";
import { apiSchema } from "../../../src/app/features.ts";
import { configSchema } from "../../../src/infra/features.ts";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { scripted } from "../../support/scripted-model.ts";

const START = "mutation ($input: StartTaskInput!) { startTask(input: $input) { id } }";
const aliased = (count, field) => times(count, (n) => `a${n}: ${field}`).join(" ");

async function expectRefusedOverBoth(api, limit, query, variables = {}) {
  await expect(api.query(query, variables), limit).rejects.toMatchObject(refusal("LIMIT_EXCEEDED", `limits.${limit}`));
  const { errors } = api.subscribe(query, variables);
  await expect.poll(() => errors.length).toBeGreaterThan(0);
  expect(errors[0].reason ?? `${errors[0].extensions.code}: ${errors[0].message}`).toMatch(
    new RegExp(`^LIMIT_EXCEEDED: .*limits.${limit}`),
  );
}

test("a request of too many values, fields or rows is refused by the limit's name, before anything is read", async () => {
  const api = await launch({ model: scripted("Done."), limits: { jsonValues: 1000, requestBytes: 100_000 } });
  const reads = vi.spyOn(api.app.core.readModels, "ready");
  const objects = (count) => times(count, () => ({}));
  const reused = `mutation ($v: JSON!) { startTask(input: { agent: "agent", goal: "Go.", context: [$v, $v, $v] }) { id } }`;
  const doubling = times(30, (n) => `fragment F${n} on Query { ...F${n + 1} ...F${n + 1} }`).join(" ");
  const cases = [
    ["jsonValues", START, { input: { agent: "agent", goal: "Go.", context: objects(1000) } }],
    ["jsonValues", reused, { v: objects(500) }],
    ["requestBytes", reused, { v: "x".repeat(50_000) }],
    ["fieldRepeats", `{ me { ${"actor ".repeat(600)} } }`],
    ["queryFields", `{ ...F0 } ${doubling}`],
    ["nameBytes", `{ ${"a".repeat(2000)}: me { actor } }`],
    ["rowsPerRequest", `{ ${aliased(101, "events(first: 1000) { nodes { id } }")} }`],
    [
      "rowsPerRequest",
      `query ($n: Int = 1000) { ...All } fragment All on Query { ${aliased(101, "events(first: $n) { totalCount }")} }`,
    ],
  ];
  for (const [limit, query, variables] of cases) await expectRefusedOverBoth(api, limit, query, variables);
  await expect(api.query(`{ ${aliased(11, "__typename")} }`)).rejects.toMatchObject(refusal("LIMIT_EXCEEDED"));
  await expect(api.query("{ ...A } fragment A on Query { ...A }")).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "itself"),
  );
  expect(reads.mock.calls.filter(([{ name }]) => name === "events")).toEqual([]);

  const exported = (filter) =>
    fetch(`${api.url}/export`, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: "Bearer admin" },
      body: JSON.stringify({ what: "events", filter }),
    }).then((response) => response.text());
  expect(await exported({ auditFields: objects(1000) })).toContain("limits.jsonValues");
  expect(await exported({ subject: "x".repeat(2000) })).toContain("limits.nameBytes");

  expect((await api.query("{ tasks { totalCount } }")).tasks.totalCount).toBe(0);
  await api.start({ context: objects(990) });
  expect(api.logged).toEqual([]);
});

/** The least that the type takes. */
function sample(declared) {
  const type = getNullableType(declared);
  if (isListType(type)) return [sample(type.ofType)];
  if (isEnumType(type)) return type.getValues()[0].name;
  if (isInputObjectType(type)) return required(Object.values(type.getFields()));
  return { Int: 1, Float: 1, Boolean: true }[type.name] ?? "agent";
}
const required = (inputs) =>
  Object.fromEntries(inputs.filter(({ type }) => isNonNullType(type)).map(({ name, type }) => [name, sample(type)]));

/** For each place among these inputs that takes text or JSON: its path, and values that have `text` there. */
function* withText(inputs, text) {
  for (const { name, type } of inputs) {
    const named = getNamedType(type);
    const put = (value) => ({ ...required(inputs), [name]: isListType(getNullableType(type)) ? [value] : value });
    if (["String", "ID", "JSON"].includes(named.name)) yield [name, put(text)];
    if (!isInputObjectType(named)) continue;
    for (const [path, value] of withText(Object.values(named.getFields()), text)) yield [`${name}.${path}`, put(value)];
  }
}

test("every input of the schema has a limit that its refusal names, and only a task's content may fill a request", async () => {
  const api = await launch({ model: scripted("Done."), limits: { nameBytes: 100, noteBytes: 200, listItems: 3 } });
  const schema = apiSchema();
  const CONTENT =
    /^(?!createTrigger|\w+\.filter).*\.(goal|context|text|message|instructions|result|arguments|payload|report|transcripts)$/;
  const tried = [];
  for (const root of [schema.getQueryType(), schema.getMutationType()]) {
    for (const { name, args, type } of Object.values(root.getFields())) {
      const declared = args.map((arg) => `$${arg.name}: ${arg.type}`);
      const passed = args.map((arg) => `${arg.name}: $${arg.name}`);
      const query = `${root.name.toLowerCase()} (${declared}) { ${name}(${passed}) ${"getFields" in getNamedType(type) ? "{ __typename }" : ""} }`;
      for (const [path, variables] of withText(args, "x".repeat(201))) {
        const place = `${name}.${path}`;
        if (CONTENT.test(place)) continue;
        tried.push(place);
        await expect(api.query(query, variables), place).rejects.toMatchObject({
          code: "LIMIT_EXCEEDED",
          message: expect.stringMatching(`${path.split(".").at(-1)}.*limits\\.(name|note)Bytes`),
        });
      }
    }
  }
  expect(tried).toEqual(
    expect.arrayContaining([
      "startTask.input.subject",
      "sendMessage.idempotencyKey",
      "remember.memories.metadata",
      "createTrigger.input.goal",
    ]),
  );
  await expectRefusedOverBoth(api, "listItems", '{ events(filter: { type: ["a", "b", "c", "d"] }) { totalCount } }');
  const { errors } = api.subscribe(`subscription { tasksUpdated(filter: { subject: "${"x".repeat(101)}" }) { id } }`);
  await expect.poll(() => errors[0]?.message).toContain("limits.nameBytes");
  await api.start({ goal: "x".repeat(201), subject: "x".repeat(100) });
});

test("the console's own operations are within the default limits", () => {
  const { limits } = configSchema.parse({});
  const files = readdirSync("console/src", { recursive: true }).filter((file) => file.endsWith(".graphql"));
  const query = files.map((file) => readFileSync(`console/src/${file}`, "utf8")).join("\n");
  const document = parse(query);
  const operations = document.definitions.filter(({ operation }) => operation);
  expect(operations.length).toBeGreaterThan(10);
  expect(() => checkRequestShape({ query }, limits)).not.toThrow();
  for (const operation of operations)
    expect(() => checkPageSizes({ document, operation, variables: { first: 1000 } }, limits)).not.toThrow();
});
