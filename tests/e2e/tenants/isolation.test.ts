import { expect, test } from "vitest";
import { routesOf } from "../../../src/app/core/roles.ts";
import { apiSchema } from "../../../src/app/features.ts";
import { launch } from "../../support/app.ts";
import { eraseTask, exported } from "../../support/audit.ts";
import { CREATING, operationOn, PROBES, ROUTE_PROBES, WHOLE_LOG_QUERIES } from "../../support/schema-probes.ts";
import { sql } from "../../support/sql.ts";
import { first, furnish, travelDesk, unknownLike } from "../../support/tenants.ts";
import { deliver, SECRET } from "../../support/triggers.ts";

const STAFF = ["viewer", "operator", "approver", "auditor", "admin"];

/** The product, with a hook in the tenant acme that signals a task. */
function launchDesk() {
  const webhook = { secret: SECRET, signal: { name: "go", taskFrom: "task" } };
  const triggers = { hook: { tenant: "acme", agent: "agent", goal: "Own chat", webhook } };
  const caps = { tenants: { default: { spend: { day: { usd: 500 } } } }, spend: { day: { usd: 900 } } };
  // With no scheduler, nothing changes but what the test changes.
  return launch(travelDesk({ triggers, ...caps }), undefined, { roles: ["api", "worker", "projector"] });
}

/** One of everything, with an erased task, a damaged one and a legal hold. */
async function furnishAll(api, tenant, subject, word) {
  const staff = api.as(`${tenant}-admin`);
  const things = await furnish(staff, subject, word);
  const [gone, damaged] = [
    await staff.start({ goal: "Other chat" }),
    await staff.start({ goal: `${word} chat`, subject }),
  ];
  await Promise.all([gone, damaged].map((id) => staff.until(id, "COMPLETED")));
  await staff.query(`mutation { placeLegalHold(subject: "${subject}", reason: "${word} sues.") }`);
  const erasure = (await eraseTask(staff, gone)).id;
  await sql(
    api.stores.DATABASE_URL,
    "update perdure_log.appends set hash = sha256('x') where stream = $1 and revision < count",
    [`perdure.task-${damaged}`],
  );
  await staff.query(`{ verifyTask(id: "${damaged}") { ok } }`);
  await runReactions(api);
  return { ...things, tenant, erasure, damaged };
}

async function furnishOwn(api) {
  return { ...(await furnish(api.as("acme-admin"), "ana", "ownword")), tenant: "acme", erasure: "x", damaged: "x" };
}

async function runReactions({ app: { core } }) {
  const reactions = core.notifications.reactions();
  for await (const event of core.log.allEvents())
    for (const { types, react } of reactions)
      if (types.includes(event.type)) await core.log.unlessDamaged(() => react(event));
}

const answerTo = async (client, kind, name, role, variables) =>
  (await client.post({ query: operationOn(kind, name, role), variables })).text();

/** An answer with each id and name that was asked for replaced by what it is. What is left of them is a leak. */
function without(text, things, asked) {
  const sent = JSON.stringify(asked);
  const forms = Object.entries(things).flatMap(([name, value]) =>
    [value, value.split(".")[0], value.slice(0, 8)].map((form) => [name, form]),
  );
  return forms
    .filter(([, form]) => sent.includes(form))
    .sort((a, b) => b[1].length - a[1].length)
    .reduce((rest, [, form]) => rest.replaceAll(form, "<asked>"), text);
}

function expectNoTrace(answer, things, what) {
  // The audit trail repeats the id that a refused caller had sent, whether or not it exists.
  const text = answer.replace(/target[\\":]+[\w.-]+/g, "");
  for (const [name, value] of Object.entries(things))
    if (name !== "tenant" || value !== "acme")
      expect(text.includes(value), `${name} in ${what}: ${text.slice(0, 2000)}`).toBe(false);
}

/** Goes after `theirs` with every root field of one kind and every route. Each answer must be the one for what never existed. */
function probeAll(api, token, role, theirs) {
  const unknown = { ...unknownLike(theirs), ...(theirs.tenant === "acme" && { tenant: "acme" }) };
  const compare = async (what, probe, send, differs) => {
    const others = probe(unknown);
    for (const [index, asked] of probe(theirs).entries()) {
      const text = without(await send(asked), theirs, asked);
      const label = `${what} ${JSON.stringify(asked)} as ${token}`;
      expect(text, label).not.toContain("INTERNAL_SERVER_ERROR");
      expectNoTrace(text, theirs, label);
      if (!differs && JSON.stringify(asked) !== JSON.stringify(others[index]))
        expect(text, label).toBe(without(await send(others[index]), unknown, others[index]));
    }
  };
  const exporting = async (request) => JSON.stringify(await exported(api, request, token));
  const onFields = async (kind, creating = false) => {
    for (const [name, probe] of Object.entries(PROBES[kind]).filter(([each]) => CREATING.includes(each) === creating))
      await compare(name, probe, (asked) => answerTo(api.as(token), kind, name, role, asked), creating);
  };
  const downloading = async (id) => (await api.as(token).download(id)).text();
  const headers = {
    Authorization: `Bearer ${token}`,
    "Content-Type": "application/json",
    Accept: "application/json, text/event-stream",
  };
  const posting = async (path, body) =>
    (await fetch(api.url + path, { method: "POST", headers, body: JSON.stringify(body) })).text();
  const onRoutes = async () => {
    await compare("/export", ROUTE_PROBES["/export"], exporting, false);
    await compare("/files", ROUTE_PROBES["/files"], downloading, false);
    for (const [route, path] of Object.entries({ "/ag-ui": "/ag-ui/agent", "/chat": "/chat/agent", "/mcp": "/mcp" }))
      await compare(route, ROUTE_PROBES[route], (body) => posting(path, body), false);
  };
  return { onFields, onRoutes };
}

/** What a caller is told, with nothing asked for by id. A refusal or an export is itself logged, so this makes none. */
async function listsOf(api, token, role, things) {
  const answers = {};
  for (const [name, probe] of Object.entries(PROBES.Query)) {
    const { permission, admitsUsers } = apiSchema().getQueryType().getFields()[name].extensions;
    const isOpen = role === "admin" ? !WHOLE_LOG_QUERIES.includes(name) : permission === "follow" || admitsUsers;
    if (isOpen) answers[name] = JSON.parse(await answerTo(api.as(token), "Query", name, role, probe(things)[0]));
  }
  return answers;
}

/** Subscribes to everything, has the others act and then the callers' own side, and gives what the subscriptions got. */
async function overheard(api, callers, theirs, stirTheirs, stirOwn) {
  const unknown = unknownLike(theirs);
  const feeds = callers.flatMap(([token, role]) => {
    const socket = api.as(token).socket();
    return Object.entries(PROBES.Subscription).flatMap(([name, probe]) =>
      probe(theirs).map((asked, index) => {
        const listen = (variables) => ({
          asked: variables,
          ...api.subscribe(operationOn("Subscription", name, role), variables, socket),
        });
        return { name, index, ...listen(asked), control: "taskId" in asked && listen(probe(unknown)[index]) };
      }),
    );
  });
  const open = feeds.filter(({ name, index }) => name === "tasksUpdated" && index === 0);
  const heard = async () => {
    const id = await stirOwn();
    return open.every(({ seen }) => seen.length > 0) && id;
  };
  await expect.poll(heard, { interval: 300 }).toBeTruthy();
  await stirTheirs();
  const last = await stirOwn();
  await expect.poll(() => open.every(({ seen }) => seen.some(({ id }) => id === last))).toBe(true);
  const textOf = ({ seen, errors, asked }, things) => without(JSON.stringify([seen, errors]), things, asked);
  // A subscription to someone else's task ends in an error, and each of a pair has its own pace.
  const isAnswered = ({ seen, errors }) => seen.length + errors.length > 0;
  await expect.poll(() => feeds.every((feed) => !feed.control || [feed, feed.control].every(isAnswered))).toBe(true);
  for (const feed of feeds) {
    expectNoTrace(textOf(feed, theirs), theirs, feed.name);
    if (feed.control) expect(textOf(feed, theirs)).toBe(textOf(feed.control, unknown));
    feed.stop();
  }
}

/** Each caller finds no trace of `theirs` in answers, counts, errors or feeds, and changes nothing of it. */
async function expectApart(api, callers, [ownToken, ownRole, own], [theirToken, theirRole], furnishTheirs) {
  const alone = await listsOf(api, ownToken, ownRole, own);
  const theirs = await furnishTheirs();
  expect(await listsOf(api, ownToken, ownRole, own)).toEqual(alone);

  const chatIn = async ({ tenant, chat, word }) => (await api.as(`${tenant}-admin`).send(chat, `${word} again`)).id;
  await overheard(
    api,
    callers,
    theirs,
    () => chatIn(theirs).then(() => api.until(theirs.chat, "INPUT")),
    () => chatIn(own),
  );
  await api.until(own.chat, "INPUT");

  const before = await listsOf(api, theirToken, theirRole, theirs);
  // The probes are real: their owner finds these things with them.
  for (const name of ["task", "tasks", "toolCall", "toolCalls", "memory"])
    expect(JSON.stringify(before[name]), name).toContain(theirs.word);
  for (const id of ROUTE_PROBES["/files"](theirs))
    expect(await (await api.as(theirToken).download(id)).text()).toContain(theirs.word);
  const probes = callers.map(([token, role]) => probeAll(api, token, role, theirs));
  for (const { onFields, onRoutes } of probes) await onFields("Query").then(onRoutes);
  for (const { onFields } of probes) await onFields("Mutation");
  for (const { onFields } of probes) await onFields("Mutation", true);
  expect(await listsOf(api, theirToken, theirRole, theirs)).toEqual(before);
  return theirs;
}

test("every root field and every route has a probe", async () => {
  for (const [kind, probes] of Object.entries(PROBES))
    expect(Object.keys(probes).sort()).toEqual(Object.keys(apiSchema().getType(kind).getFields()).sort());
  expect(Object.keys(ROUTE_PROBES).sort()).toEqual(Object.keys(routesOf((await launchDesk()).app.core)).sort());
});

test("no role of one tenant finds a trace of another, or changes anything of it", { timeout: 180_000 }, async () => {
  const api = await launchDesk();
  const own = await furnishOwn(api);
  await runReactions(api);
  // A trigger of the config is logged when it is first read.
  await api.query("{ triggers { totalCount } }");
  const callers = [...STAFF.map((role) => [`acme-${role}`, role]), ["acme-ana", "user"]];
  const furnishTheirs = async () => {
    await furnish(api.as("globex-admin"), "ana", "theirword1");
    return furnishAll(api, "globex", "zelda", "theirword");
  };
  const theirs = await expectApart(
    api,
    callers,
    ["acme-admin", "admin", own],
    ["globex-admin", "admin"],
    furnishTheirs,
  );

  const signal = async (task) => without(JSON.stringify(await deliver(api, "hook", task, { task })), { task }, task);
  expect(await signal(theirs.chat)).toBe(await signal(unknownLike(theirs).chat));
  expect(await signal(own.chat)).toContain('"status":200');
  for (const path of ["/metrics", "/readyz", "/healthz"])
    expectNoTrace(await (await fetch(api.url + path)).text(), theirs, path);
});

test("an end user finds no trace of another in the same tenant, or changes anything of theirs", {
  timeout: 120_000,
}, async () => {
  const api = await launchDesk();
  const own = await furnishOwn(api);
  await expectApart(api, [["acme-ana", "user"]], ["acme-ana", "user", own], ["acme-bob", "user"], () =>
    furnishAll(api, "acme", "bob", "theirword"),
  );
  expect(await first(api.as("acme-bob"), "{ tasks { totalCount pageInfo { damagedStreams } } }")).toEqual({
    totalCount: 2,
    pageInfo: { damagedStreams: 1 },
  });
});
