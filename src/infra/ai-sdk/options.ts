import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import type { ModelRequest } from "../../domain/agent/request/message.ts";
import type { SdkModel } from "./model.ts";
import { sdkPrompt } from "./prompt.ts";

/** The `params` that are options of the SDK's own call. */
export const SDK_PARAMS = [
  ...["maxOutputTokens", "temperature", "topP", "topK", "presencePenalty", "frequencyPenalty"],
  ...["stopSequences", "seed", "toolChoice", "providerOptions"],
];

export function callOptions(model: SdkModel, request: ModelRequest): LanguageModelV3CallOptions {
  const { params, tools, format } = request;
  const given: Partial<LanguageModelV3CallOptions> = structuredClone(
    Object.fromEntries(Object.entries(params).filter(([key]) => SDK_PARAMS.includes(key))),
  );
  const isOpenAi = /^(openai|azure)\./.test(model.provider);
  const ours = isOpenAi ? openAiOptions(model) : {};
  const providerOptions = { ...given.providerOptions };
  for (const [name, options] of Object.entries(ours)) providerOptions[name] = { ...options, ...providerOptions[name] };
  return {
    ...given,
    prompt: sdkPrompt(model, request),
    providerOptions,
    ...(typeof params.toolChoice === "string" && { toolChoice: { type: params.toolChoice as "auto" } }),
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, parameters }) => ({
        ...{ type: "function", name, description, inputSchema: structuredClone(parameters) },
        // OpenAI would otherwise make every argument a required one.
        ...(isOpenAi && { strict: false }),
      })),
    }),
    ...(format && { responseFormat: { type: "json", name: "result", schema: structuredClone(format) } }),
    ...request.relayed?.options,
  };
}

/** OpenAI is to keep nothing, since that could not be erased. So its reasoning comes back encrypted, and is logged here. */
function openAiOptions({ provider, modelId }: SdkModel) {
  const [name = ""] = provider.split(".");
  const mayReason = provider.endsWith(".responses") && !/^(ft:)?(gpt-[34]|chatgpt)|-chat\b/.test(modelId);
  return {
    [name]: { store: false, strictJsonSchema: false, ...(mayReason && { include: ["reasoning.encrypted_content"] }) },
  };
}
