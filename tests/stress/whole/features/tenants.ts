import { deepStrictEqual, ok } from "node:assert";
import { TOKENS } from "../../../support/config.ts";
import { eraseTenant, first, remember } from "../../../support/tenants.ts";
import { answersOf } from "../answers.ts";

const WORD = "neighbourq";
const OF_THE_WHOLE_LOG = [
  "SegmentArchived",
  "AgentVersionRegistered",
  "LogSealed",
  "LogVerified",
  "SigningKeyRotated",
  "LogRestored",
  "DataExported",
];
const LISTS = `{ tasks { nodes { id goal subject revision } } triggers { nodes { name goal history { totalCount } } }
  events { totalCount } memories(filter: { agent: "agent" }) { nodes { id text status recalls } } }`;

const neighbourOf = (run) => run.api.as("neighbour");
const forUser = (run, name) => run.api.as("front", { "Perdure-On-Behalf-Of": name });
const toConfirm = async (run) =>
  (await run.calls("status: [AWAITING_APPROVAL]")).filter(({ awaitsSubject }) => awaitsSubject);

async function confirm(run, { id, version, task }) {
  const { subject } = await run.api.task(task.id);
  if (subject === null) return;
  run.confirmed.add(id);
  const { status } = await first(
    forUser(run, subject),
    `mutation { approveToolCall(id: "${id}", expectedVersion: ${version}) { status } }`,
  );
  // A call that may have been made already needs an approver too.
  if (status === "AWAITING_APPROVAL") await run.api.as("approver").approve(id, { version });
}

/** Most seeds take place in a tenant. Another tenant beside it has people of the same names, and users confirm calls. */
export const tenants = {
  always: true,
  prepare(run) {
    run.product.tenant = run.chance.oneIn(3) ? undefined : "acme";
    run.confirmed = new Set();
    run.booked = [];
  },
  configure({ config, run }) {
    const front = {
      ...{ token: "front", actor: "front", roles: ["user"], relay: true },
      // Later features add agents.
      get agents() {
        return ["agent", ...Object.keys(config.agents)];
      },
    };
    config.auth = {
      tokens: [...TOKENS, front, { token: "neighbour", actor: "admin", roles: ["admin"], tenant: "globex" }],
    };
    config.tools.book = {
      input: { type: "object" },
      approval: { by: "subject" },
      run: (_input, { idempotencyKey: id, subject, tenant }) => run.booked.push({ id, subject, tenant }) && "Booked.",
    };
  },
  calls: { book: ({ world }, { word }) => ["book", { seat: `${word} ${world.scripts.size}` }] },
  async afterRound(run) {
    if (run.neighbour || !run.product.tenant) return;
    const neighbour = neighbourOf(run);
    for (const { name: subject } of run.subjects)
      await remember(neighbour, { subject, key: "city", text: `${WORD} Finished` });
    await remember(neighbour, { kind: "PROCEDURE", text: `${WORD} script for anyone` });
    await neighbour.query(
      `mutation { createTrigger(input: { name: "next", agent: "agent", goal: "${WORD}", after: {} }) { name } }`,
    );
    const messages = [
      { role: "user", content: WORD },
      { role: "assistant", content: "Yes." },
    ];
    await neighbour.query('mutation ($all: [JSON!]!) { importTasks(agent: "agent", transcripts: $all) { id } }', {
      all: [{ messages, subject: run.subjects[0].name }],
    });
    run.neighbour = { lists: await neighbour.query(LISTS) };
  },
  moves: { "a user confirms a call": (run) => run.onOneOf(toConfirm(run), (call) => confirm(run, call)) },
  disruptions: {
    async "erase the other tenant"(run) {
      if (!run.neighbour || run.neighbour.isErased) return false;
      run.neighbour.isErased = true;
      ok((await eraseTenant(run.api, "globex")).completedAt, "The erasure did not complete.");
    },
  },
  attend: (run) => run.onAll(toConfirm(run), (call) => confirm(run, call)),
  checks: {
    async "a user's call runs only once they have confirmed it, and its tool is told the tenant"(run) {
      for (const { id, subject, tenant } of run.booked) {
        ok(subject === null || run.confirmed.has(id), `${id} ran unconfirmed.`);
        deepStrictEqual(tenant, run.product.tenant);
      }
    },
    async "all that the run made is in its own tenant, and nothing of the other's is in a prompt or an answer"(run) {
      if (!run.neighbour) return;
      ok(![JSON.stringify(await answersOf(run)), ...run.world.prompts].some((text) => text.includes(WORD)));
      const { lists, isErased } = run.neighbour;
      if (!isErased) deepStrictEqual(await neighbourOf(run).query(LISTS), lists);
      const groups = await first(run.product.whole, "{ eventGroups(by: [TENANT, TYPE]) { key } }");
      const ofNoTenant = groups.filter(({ key }) => key[0] === null).map(({ key }) => key[1]);
      deepStrictEqual(
        ofNoTenant.filter((type) => !OF_THE_WHOLE_LOG.includes(type)),
        [],
      );
    },
  },
};
