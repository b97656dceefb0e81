/** A model of the AI SDK's provider interface, version 3, that asks through the workflow in chat completions. */

import type { ModelResponse } from "../../domain/agent/model-requests.ts";
import { objectsIn } from "../../domain/agent/request/from-chat.ts";
import { withResultFilesApart } from "../../domain/completions/chat.ts";
import { asObject, type Json, type JsonObject, toJson } from "../../domain/core/json.ts";
import { asText } from "../../domain/core/text.ts";
import type { FlowModel } from "./contract.ts";
import { type Complete, responseIn } from "./openai-client.ts";

export function sdkModel(model: string, complete: Complete): FlowModel {
  async function doGenerate(options: object) {
    const { envelope, response } = responseIn(model, await complete(chatFromSdk(options)));
    return {
      ...resultOf(response),
      response: { id: envelope.id, modelId: model, timestamp: new Date(envelope.at) },
      warnings: warningsFor(options),
    };
  }

  async function doStream(options: object) {
    const { content, response, finishReason, usage, warnings } = await doGenerate(options);
    const ofContent = content.flatMap((part, index): object[] => {
      if (!("text" in part)) return [part];
      const [{ type, text: delta, providerMetadata }, id] = [part, String(index)];
      return [
        { type: `${type}-start`, id, providerMetadata },
        { type: `${type}-delta`, id, delta },
        { type: `${type}-end`, id },
      ];
    });
    const parts = [
      { type: "stream-start", warnings },
      { type: "response-metadata", ...response },
      ...ofContent,
      { type: "finish", finishReason, usage },
    ];
    const stream = new ReadableStream({
      start(controller) {
        for (const part of parts) controller.enqueue(part);
        controller.close();
      },
    });
    return { stream };
  }

  // The SDK would download a file at any other address itself, which no event would record.
  return {
    specificationVersion: "v3",
    provider: "perdure",
    modelId: model,
    supportedUrls: { "*/*": [/^https?:/] },
    doGenerate,
    doStream,
  };
}

function warningsFor(options: object) {
  const { topK, providerOptions } = asObject(options);
  const { openai, ...others } = asObject(providerOptions);
  const { reasoningEffort, ...rest } = asObject(openai);
  const features = [
    ...(topK === undefined ? [] : ["topK"]),
    ...(Object.keys({ ...others, ...rest }).length > 0 ? ["providerOptions"] : []),
  ];
  return features.map((feature) => ({
    type: "unsupported",
    feature,
    details: "Set it in the params of the config's model.",
  }));
}

/** A provider's own fields travel with the parts, under this name, so that it gets them back. */
const ownFields = (fields: JsonObject | undefined) => fields && { perdure: fields };

function resultOf({ reply, finish, usage }: ModelResponse) {
  const { text, calls, thinking, reasoning = [], extra } = reply;
  const thought = [
    thinking ?? [],
    reasoning,
    typeof extra?.reasoning_content === "string" ? extra.reasoning_content : [],
  ]
    .flat()
    .join("\n\n");
  const content = [
    ...(thought === "" && !extra ? [] : [{ type: "reasoning", text: thought, providerMetadata: ownFields(extra) }]),
    ...(text === "" ? [] : [{ type: "text", text, providerMetadata: undefined }]),
    ...calls.map(({ providerId: toolCallId, name: toolName, arguments: input, extra: own }) => ({
      ...{ type: "tool-call", toolCallId, toolName, input, providerMetadata: ownFields(own) },
    })),
  ];
  const unified = { stop: calls.length > 0 ? "tool-calls" : "stop", length: "length", refusal: "content-filter" }[
    finish
  ];
  const { inputTokens, outputTokens, cachedTokens, cacheWriteTokens = 0, reasoningTokens = 0 } = usage;
  const noCache = inputTokens - cachedTokens - cacheWriteTokens;
  return {
    content: structuredClone(content),
    finishReason: { unified, raw: finish },
    usage: {
      inputTokens: { total: inputTokens, noCache, cacheRead: cachedTokens, cacheWrite: cacheWriteTokens },
      outputTokens: { total: outputTokens, text: outputTokens - reasoningTokens, reasoning: reasoningTokens },
    },
  };
}

function chatFromSdk(given: object): Json {
  const bytesAsBase64 = function (this: Record<string, unknown>, key: string, value: unknown) {
    const raw = this[key];
    return raw instanceof Uint8Array ? Buffer.from(raw).toString("base64") : value;
  };
  const options = asObject(JSON.parse(JSON.stringify(given, bytesAsBase64)));
  const tools = objectsIn(options.tools).map(({ type, name, description, inputSchema: parameters, strict }) => {
    if (type !== "function") throw new Error(`The tool ${name} runs at the provider, where it cannot be logged.`);
    return { type, function: { name, description, parameters, strict } };
  });
  const choice = asObject(options.toolChoice);
  const { type: formatType, schema, name = "response" } = asObject(options.responseFormat);
  return toJson({
    messages: withResultFilesApart(objectsIn(toJson(objectsIn(options.prompt).flatMap(chatMessages)))),
    ...(tools.length > 0 && {
      tools,
      tool_choice: choice.type === "tool" ? { type: "function", function: { name: choice.toolName } } : choice.type,
    }),
    ...(formatType === "json" && {
      response_format: schema ? { type: "json_schema", json_schema: { name, schema } } : { type: "json_object" },
    }),
    ...{ temperature: options.temperature, top_p: options.topP, seed: options.seed, stop: options.stopSequences },
    ...{ presence_penalty: options.presencePenalty, frequency_penalty: options.frequencyPenalty },
    max_completion_tokens: options.maxOutputTokens,
    reasoning_effort: asObject(asObject(options.providerOptions).openai).reasoningEffort,
  });
}

function chatMessages({ role, content }: JsonObject): object[] {
  if (!Array.isArray(content)) return [{ role, content }];
  const parts = objectsIn(content);
  const ofType = (type: string) => parts.filter((part) => part.type === type);
  const own = ({ providerOptions }: JsonObject) => asObject(asObject(providerOptions).perdure);
  if (role === "tool") {
    return ofType("tool-result").map(({ toolCallId, output }) => {
      const { type, value, reason = "The call was denied." } = asObject(output);
      if (type === "content") return { role, tool_call_id: toolCallId, content: objectsIn(value).map(userPart) };
      return { role, tool_call_id: toolCallId, content: asText(value === undefined ? reason : value) };
    });
  }
  const text = ofType("text")
    .map((part) => part.text)
    .join("");
  if (role === "user")
    return [{ role, content: parts.length === 1 && parts[0]?.type === "text" ? text : parts.map(userPart) }];
  const calls = ofType("tool-call").map((part) => ({
    ...own(part),
    ...{
      id: part.toolCallId,
      type: "function",
      function: { name: part.toolName, arguments: JSON.stringify(part.input) },
    },
  }));
  const said = calls.length > 0 ? { content: text || null, tool_calls: calls } : { content: text };
  return [Object.assign({}, ...ofType("reasoning").map(own), { role, ...said })];
}

function userPart({
  type,
  text,
  url: address,
  data = address,
  mediaType = type === "image-url" ? "image/*" : null,
  filename = "file",
}: JsonObject): object {
  if (type === "text") return { type, text };
  const url = /^(https?|data):/.test(String(data))
    ? data
    : `data:${String(mediaType).replace("/*", "/jpeg")};base64,${data}`;
  return String(mediaType).startsWith("image/")
    ? { type: "image_url", image_url: { url } }
    : { type: "file", file: { filename, file_data: url } };
}
