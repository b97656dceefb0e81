import { asks, scripted } from "./scripted-model.ts";
import { sql } from "./sql.ts";

const VERIFICATION = "ok events unsealedEvents seal { number } problems { stream revision message }";
export const sealLog = async (api) =>
  (await api.query("mutation { sealLog { number at root previous key signature } }")).sealLog;

export async function verifyLog(api, variables = {}) {
  return (
    await api.query(
      `query ($deep: Boolean, $anchor: JSON) { verifyLog(deep: $deep, anchor: $anchor) { ${VERIFICATION} } }`,
      variables,
    )
  ).verifyLog;
}

export const verifyTask = async (api, id) =>
  (await api.query(`{ verifyTask(id: "${id}") { ${VERIFICATION} } }`)).verifyTask;
export const erase = async (api, subject) =>
  (
    await api.query(
      "mutation ($subject: String!) { eraseSubject(subject: $subject) { id completedAt tasks memories } }",
      { subject },
    )
  ).eraseSubject;

export async function eventsWhere(api, filter, list = "events", more = "") {
  const text = `query ($filter: EventFilter) { it: ${list}(filter: $filter, first: 1000 ${more}) { nodes { type actor taskId data content position } } }`;
  return (await api.query(text, { filter })).it.nodes;
}

export async function exported({ url }, request, token = "auditor") {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(`${url}/export`, { method: "POST", headers, body: JSON.stringify(request) });
  return { status: response.status, text: Buffer.from(await response.arrayBuffer()).toString() };
}

/** Every row of every table, with its bytes as they are. */
export async function dumpOf({ DATABASE_URL }) {
  const tables = await sql(
    DATABASE_URL,
    "select schemaname || '.' || tablename as name from pg_tables where schemaname like 'perdure%'",
  );
  const rows = await Promise.all(tables.map(({ name }) => sql(DATABASE_URL, `select * from ${name}`)));
  return rows
    .flat()
    .flatMap(Object.values)
    .map((value) => (Buffer.isBuffer(value) ? value.toString() : JSON.stringify(value)))
    .join("\n");
}

/** A shop whose model refunds the order that the goal names last. */
export const refunding = (more = {}) => ({
  model: {
    ...scripted(
      ({ messages }) => asks(["refund", { order: /\d+(?=\D*$)/.exec(messages[1].content.split("\n")[0])?.[0] ?? "0" }]),
      "Refunded.",
    ),
    price: { input: 1000, output: 0 },
  },
  tools: { refund: { input: { type: "object" }, approval: true, auditFields: ["order"], run: () => "退款已完成" } },
  ...more,
});

export async function refunded(api, input, approver = "approver") {
  const id = await api.start(input);
  await api
    .as(approver)
    .approve((await api.untilCall(id, "AWAITING_APPROVAL")).id, { comment: input.comment ?? "Fine." });
  return api.until(id, "COMPLETED");
}
