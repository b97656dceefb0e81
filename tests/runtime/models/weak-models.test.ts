import { expect, test, vi } from "vitest";
import { z } from "zod";
import { fork, imported } from "../../support/forks.ts";
import { memoryEndpoint } from "../../support/memory-http.ts";
import { launch } from "../../support/runtime.ts";
import { asks, completion, repliesIn, sendJson, withoutState } from "../../support/scripted-model.ts";

const CALL = '{"name":"refund","arguments":{"order":"1"}}';
const goalOf = (request) => withoutState(request.messages[1].content);
const lastIn = (request) => withoutState(request.messages.at(-1).content);
const said = (content) => ({ role: "assistant", content });

test("a blank reply or a call written as text is no answer: the model is told and asked again, and then the task says so", async () => {
  const scripts = {
    blank: [" \n", "", "(no reply)"],
    "blank once": ["", "Done."],
    written: [CALL],
    "written once": [`<tool_call>${CALL}</tool_call>`, asks(["refund", { order: "2" }]), "Refunded."],
    quoted: [`The log has ${CALL} in it.`],
    talk: ["", "", "", "Hello."],
  };
  const endpoint = memoryEndpoint((request) => {
    const script = scripts[goalOf(request)];
    const turn = script[Math.min(repliesIn(request), script.length - 1)];
    return typeof turn === "string" ? said(turn) : turn;
  });
  const run = vi.fn(() => "ok");
  const api = await launch({
    model: endpoint.model,
    tools: { refund: { input: z.object({ order: z.string() }), run } },
    agents: { quiet: { instructions: "Say nothing if all is well.", allowBlankReply: true } },
  });
  const ends = async (goal, status, more = {}) => api.until(await api.start({ goal, ...more }), status);
  const told = (goal) => lastIn(endpoint.requests.filter((request) => goalOf(request) === goal)[1]);
  const error = (cause) => expect.stringMatching(new RegExp(`no answer in 3 replies.*${cause}`));

  expect(await ends("blank", "FAILED")).toMatchObject({ reply: null, error: error("blank"), usage: { steps: 3 } });
  const mended = await ends("blank once", "COMPLETED");
  expect(mended).toMatchObject({ reply: "Done.", usage: { totalTokens: 220 } });
  expect(told("blank once")).toMatch(/^<perdure:runtime_note>\nYour reply was blank/);
  expect(await ends("blank", "COMPLETED", { agent: "quiet" })).toMatchObject({ reply: null, usage: { steps: 1 } });

  const written = await ends("written", "FAILED");
  expect(written).toMatchObject({ reply: null, error: error("written as text") });
  expect(await ends("quoted", "COMPLETED")).toMatchObject({ reply: scripts.quoted[0] });
  expect(run).not.toHaveBeenCalled();
  expect(await ends("written once", "COMPLETED")).toMatchObject({ reply: "Refunded." });
  expect(told("written once")).toContain("nothing was run");
  expect(run.mock.calls.map(([input]) => input)).toEqual([{ order: "2" }]);

  const talk = await ends("talk", "PAUSED", { conversation: true });
  expect(talk).toMatchObject({ error: error("blank") });
  await api.resume(talk.id);
  expect(await api.until(talk.id, "INPUT")).toMatchObject({ reply: "Hello." });

  const { revision } = (await api.events(mended.id)).find(({ type }) => type === "ModelReplied");
  expect(await api.until(await fork(api, mended.id, { atRevision: revision }), "COMPLETED")).toMatchObject({
    reply: "Done.",
  });
  const [past] = await imported(api, { messages: [{ role: "user", content: "Hello" }, said("")] });
  expect(await api.task(past)).toMatchObject({ status: "COMPLETED" });
});

test("a result's shape goes to the server as response_format, and a server that refuses it is asked without", async () => {
  const endpoint = memoryEndpoint((request, response) => {
    if (goalOf(request) === "takes") return request.response_format ? '{"order":1}' : "It is order 1.";
    if (!request.response_format) return repliesIn(request) === 0 ? "It is order 1." : '{"order":1}';
    sendJson(response, { error: { message: "This type is unavailable now" } }, 400);
  });
  const result = z.object({ order: z.int().min(1) });
  const api = await launch({
    model: endpoint.model,
    agent: { result },
    agents: {
      staged: { stages: [{ name: "find", instructions: "Find it.", result }] },
      tooled: { instructions: "Find it.", tools: ["sleep"], result },
    },
  });
  const formatsSent = async (agent, goal) => {
    endpoint.requests.length = 0;
    const { id, result } = await api.until(await api.start({ agent, goal }), "COMPLETED");
    expect(result).toEqual({ order: 1 });
    const { revision } = (await api.events(id)).find(({ type }) => type === "ModelRequested");
    expect(await api.request(id, revision)).toEqual(endpoint.requests[0]);
    return endpoint.requests.map((request) => request.response_format);
  };
  const schema = expect.objectContaining({ properties: { order: { type: "integer" } }, required: ["order"] });
  const format = { type: "json_schema", json_schema: { name: "result", schema } };

  expect(await formatsSent("agent", "takes")).toEqual([format]);
  expect(await formatsSent("staged", "takes")).toEqual([format]);
  expect(await formatsSent("agent", "refuses")).toEqual([format, undefined, undefined]);
  expect(await formatsSent("tooled", "refuses")).toEqual([undefined, undefined]);
});

test("a reply to a prompt that the server cut is not used: the prompt is made shorter, or the task pauses with the cause", async () => {
  const LONG = "The parcel left the depot at noon. ".repeat(400);
  const endpoint = memoryEndpoint((request, response) => {
    const tokens = Math.ceil(JSON.stringify(request.messages).length / 4);
    const cached = goalOf(request).startsWith("Cached") && { cache_read_input_tokens: tokens - 1024 };
    const wasCut = tokens > 1024 && !cached;
    const turn = wasCut ? asks("pay") : goalOf(request) === "Read" && repliesIn(request) === 0 ? asks("read") : "Done.";
    const usage = { prompt_tokens: Math.min(tokens, 1024), completion_tokens: 5, ...cached };
    sendJson(response, { ...completion(turn), usage });
  });
  const pay = vi.fn();
  const api = await launch({
    model: endpoint.model,
    tools: { read: { effect: "read", run: () => LONG }, pay: { run: pay } },
  });

  const error = expect.stringMatching(/does not fit the model.*read only 1024 tokens/);
  expect(await api.until(await api.start({ goal: LONG }), "PAUSED")).toMatchObject({
    waitingFor: [],
    reply: null,
    error,
  });
  expect(endpoint.requests).toHaveLength(1);

  const shortened = await api.until(await api.start({ goal: "Read" }), "COMPLETED");
  const failures = (await api.events(shortened.id)).filter(({ type }) => type === "ModelFailed");
  expect(failures).toMatchObject([{ data: { kind: "overflow", readTokens: 1024 } }]);
  expect(pay).not.toHaveBeenCalled();

  const whole = await api.until(await api.start({ goal: `Cached. ${LONG}` }), "COMPLETED");
  expect(await api.eventTypes(whole.id)).not.toContain("ModelFailed");
});
