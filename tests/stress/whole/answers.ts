import { exported } from "../../support/audit.ts";

export const TASK = `id agent kind goal subject status waitingFor revision reply error question conversation createdAt
  isWorkflow trigger wakesAt fork { parentId revision tools } parent { id }`;
export const CALL =
  "id tool status version arguments effect awaitsSubject supplied undoes contradicted error task { id kind }";

const KINDS = "filter: { kind: [REAL, REHEARSAL, IMPORTED, MEMORY, OBSERVED] }";

const LISTS = [
  `tasks(${KINDS}, first: 1000) { totalCount nodes { ${TASK} input result briefing stateBar usage { steps totalTokens costUsd } story(first: 30) { nodes { sentence name text reasoning attachments { id name } } } } }`,
  `toolCalls(${KINDS}, first: 1000) { totalCount nodes { ${CALL} result attempts approvals { actor comment version } } }`,
  "events(first: 1000) { totalCount nodes { id type summary sentence quote } }",
  `statistics(${KINDS}) { agent agentVersion tasks completed failed cancelled totalCostUsd failures { cause count tool } }`,
  "eventGroups(by: [AGENT, TYPE]) { key count costUsd tokens }",
  "toolCallGroups(by: [TOOL, STATUS]) { key count }",
  "followUps(first: 1000) { nodes { id status subject text taskId } }",
  "triggers(first: 100) { nodes { name goal subject paused history(first: 100) { nodes { type reason taskId message } } } }",
  "bulkActions(first: 100) { nodes { id kind status total changed filter reason unchanged { nodes { taskId message } } } }",
  "evaluations(first: 100) { nodes { name cases report } }",
  "spendCaps { agent period spent }",
];

/** What the API answers to a fixed set of questions, which between them read every read model. */
export async function answersOf(run) {
  const answers = {};
  for (const list of LISTS) Object.assign(answers, await run.api.query(`{ ${list} }`));
  for (const { name, word } of run.subjects) {
    answers[name] = await run.api.query(`{ events(filter: { text: "${word}" }, first: 1000) { nodes { id } } }`);
  }
  return { ...answers, memories: await memoriesOf(run) };
}

/** Every version of every memory, as it is listed and as it is found. */
export async function memoriesOf(run, query = "Finished") {
  const found = [];
  for (const agent of ["agent", "helper", "staged"]) {
    for (const subject of [null, ...run.subjects.map(({ name }) => name)]) {
      const scope = `agent: "${agent}", subject: ${JSON.stringify(subject)}, history: true`;
      found.push(
        await run.api.query(`{
          memories(filter: { ${scope} }, first: 200) { nodes { id kind status text key taskId source { revision content } } }
          recall(input: { ${scope}, query: "${query}" }) { memory { id text } } }`),
      );
    }
  }
  return found;
}

/** The text of an export. */
export async function exportOf(run, request) {
  const { status, text } = await exported(run.api, request);
  if (status !== 200) throw new Error(`The export of ${JSON.stringify(request)} gave HTTP ${status}: ${text}`);
  return text;
}
