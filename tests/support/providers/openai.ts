import { asks, chunk, repliesIn, strictProblem } from "../scripted-model.ts";
import { demand, fileInUrl, signatureOf } from "./rules.ts";

const error = (code, message) => ({ error: { type: "invalid_request_error", code, message, param: null } });

const SHARED = {
  ...{ model: "gpt-5.4", base: "/v1", caching: { minimum: 1024 } },
  badRequest: (message) => error(null, message),
  errors: {
    busy: [429, error("rate_limit_exceeded", "Rate limit reached for requests.")],
    tooLong: [400, error("context_length_exceeded", "Your input exceeds the context window of this model.")],
    noQuota: [429, error("insufficient_quota", "You exceeded your current quota, please check your plan.")],
    badKey: [401, error("invalid_api_key", "Incorrect API key provided.")],
  },
};

const listed = (content) => (Array.isArray(content) ? content : []);

/** Chat completions sign nothing. The reasoning is in the field that compatible servers use, and want back. */
export const chat = {
  ...SHARED,
  thinking: { reasoning_effort: "low" },
  read(body, { url, headers }) {
    const { messages, tools = [] } = body;
    demand(url === "/v1/chat/completions" && headers.authorization === "Bearer its-key", "Bad headers.");
    const problem = strictProblem(body);
    demand(!problem, problem);
    const urls = messages
      .flatMap(({ content }) => listed(content))
      .map((part) => part.image_url?.url ?? part.file?.file_data);
    return {
      ...{ blocks: [{ tools }, ...messages], stream: body.stream, step: repliesIn(body) },
      signed: messages.flatMap(({ reasoning_content }) => reasoning_content || []),
      format: body.response_format?.json_schema.schema,
      files: urls.filter(Boolean).map(fileInUrl),
    };
  },
  write({ thinking, text = null, calls, finish }, { step }, { total, read }) {
    const withOwnId = (call, index) => ({ ...call, id: `${step}x${index}`.padStart(9, "c") });
    const message = {
      role: "assistant",
      ...(calls.length > 0 && { tool_calls: asks(...calls).tool_calls.map(withOwnId) }),
      content: text,
      reasoning_content: thinking,
    };
    const finish_reason =
      { length: "length", refusal: "content_filter" }[finish] ?? (calls.length ? "tool_calls" : "stop");
    const usage = {
      ...{ prompt_tokens: total, completion_tokens: 30, prompt_tokens_details: { cached_tokens: read } },
      completion_tokens_details: { reasoning_tokens: thinking ? 20 : 0 },
    };
    const delta = { ...message, tool_calls: message.tool_calls?.map((call, index) => ({ ...call, index })) };
    return {
      whole: { choices: [{ index: 0, message, finish_reason }], usage },
      chunks: [chunk(delta), chunk({}, finish_reason), { choices: [], usage }],
    };
  },
};

const encrypt = (model, thinking) => Buffer.from(`${thinking}|${signatureOf(model, thinking)}`).toString("base64");
const isOutput = ({ type, role }) => ["reasoning", "function_call"].includes(type) || role === "assistant";

function readResponses(body, { url, headers }, model) {
  const { input, tools = [] } = body;
  demand(url === "/v1/responses" && headers.authorization === "Bearer its-key", "Bad headers.");
  demand(body.store === false && input.every(({ type }) => type !== "item_reference"), "Items are not persisted.");
  const idsOf = (wanted) => input.filter(({ type }) => type === wanted).map(({ call_id }) => call_id);
  demand(String(idsOf("function_call")) === String(idsOf("function_call_output")), "No tool output found for a call.");
  demand(
    tools.every(({ strict }) => strict === false),
    "A strict function must require all its properties.",
  );
  const signed = input.flatMap((item, index) => {
    if (item.type !== "reasoning") return [];
    demand(isOutput(input[index + 1] ?? {}), "An item of type 'reasoning' was provided without its following item.");
    const [thinking] = Buffer.from(item.encrypted_content ?? "", "base64")
      .toString()
      .split("|");
    demand(item.encrypted_content === encrypt(model, thinking), "invalid_encrypted_content");
    return thinking;
  });
  const urls = input
    .flatMap(({ content, output }) => listed(content ?? output))
    .map((part) => part.image_url ?? part.file_data);
  return {
    ...{ blocks: [{ tools }, ...input], signed, stream: body.stream, format: body.text?.format?.schema },
    step: input.filter((item, index) => isOutput(item) && !isOutput(input[index - 1])).length,
    files: urls.filter(Boolean).map(fileInUrl),
  };
}

function writeResponses({ thinking, text, calls, finish }, { body, model, step }, { total, read }) {
  const encrypted_content = body.include?.includes("reasoning.encrypted_content") ? encrypt(model, thinking) : null;
  const output = [
    thinking && {
      type: "reasoning",
      id: `rs_${step}`,
      encrypted_content,
      summary: [{ type: "summary_text", text: thinking }],
    },
    text && {
      type: "message",
      id: `msg_${step}`,
      role: "assistant",
      content: [{ type: "output_text", text, annotations: [] }],
    },
    ...calls.map(([name, input = {}], index) => ({
      ...{ type: "function_call", id: `fc_${step}_${index}`, call_id: `call_${step}_${index}`, status: "completed" },
      ...{ name, arguments: JSON.stringify(input) },
    })),
  ].filter(Boolean);
  const reason = { length: "max_output_tokens", refusal: "content_filter" }[finish];
  const response = {
    ...{ id: "resp_1", created_at: 1, model, output, incomplete_details: reason ? { reason } : null },
    usage: {
      ...{ input_tokens: total, input_tokens_details: { cached_tokens: read } },
      ...{ output_tokens: 30, output_tokens_details: { reasoning_tokens: thinking ? 20 : 0 } },
    },
  };
  const deltas = {
    reasoning: { type: "response.reasoning_summary_text.delta", summary_index: 0, delta: thinking },
    message: { type: "response.output_text.delta", content_index: 0, delta: text },
  };
  const chunks = output.flatMap((item, output_index) => [
    { type: "response.output_item.added", output_index, item },
    ...(item.type in deltas ? [{ ...deltas[item.type], item_id: item.id, output_index }] : []),
    { type: "response.output_item.done", output_index, item },
  ]);
  const last = { type: reason ? "response.incomplete" : "response.completed", response };
  return { whole: response, chunks: [{ type: "response.created", response }, ...chunks, last] };
}

export const responses = {
  ...{ ...SHARED, read: readResponses, write: writeResponses },
  thinking: { reasoning: { effort: "low", summary: "auto" } },
};
