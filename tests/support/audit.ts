import { decryptText } from "../../src/domain/log/owner.ts";
import { asks, scripted } from "./scripted-model.ts";
import { sql, sqlEach } from "./sql.ts";
import { openLog } from "./storage.ts";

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

export const eraseTask = async (api, id) =>
  (await api.query(`mutation { eraseTask(taskId: "${id}") { id completedAt tasks memories } }`)).eraseTask;

export async function eventsWhere(api, filter, list = "events", more = "") {
  const text = `query ($filter: EventFilter) { it: ${list}(filter: $filter, first: 1000 ${more}) { nodes { type actor taskId data content position } } }`;
  return (await api.query(text, { filter })).it.nodes;
}

export async function exported({ url }, request, token = "auditor") {
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(`${url}/export`, { method: "POST", headers, body: JSON.stringify(request) });
  return { status: response.status, text: Buffer.from(await response.arrayBuffer()).toString() };
}

/** All that the stores give to someone who also has the master key: their rows, and whatever still decrypts. */
export async function dumpOf(stores) {
  const { log, keyring } = await openLog(stores);
  const texts = [await rawDumpOf(stores)];
  for await (const event of log.allEvents())
    texts.push(event.stream, event.header, await log.plainContent(event).catch(() => event.content));
  const tasks = await sql(
    stores.DATABASE_URL,
    "select id, text, coalesce(subject_ref, key_ref) as ref from perdure_read.tasks",
  );
  for (const { id, text, ref } of tasks.filter(({ text }) => text)) {
    const owners = [keyring.deployment, ref && (await keyring.byRef(ref))].filter(Boolean);
    texts.push(...owners.map((owner) => decryptText(owner, id, text)));
  }
  return texts.join("\n");
}

/** Every row of every table, with its bytes as they are. */
export async function rawDumpOf({ DATABASE_URL }) {
  const tables = await sql(
    DATABASE_URL,
    "select schemaname || '.' || tablename as name from pg_tables where schemaname like 'perdure%'",
  );
  const rows = await sqlEach(
    DATABASE_URL,
    tables.map(({ name }) => `select * from ${name}`),
  );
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
