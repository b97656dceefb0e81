import type {
  LanguageModelV3FinishReason,
  LanguageModelV3GenerateResult,
  LanguageModelV3StreamPart,
  SharedV3ProviderMetadata,
} from "@ai-sdk/provider";
import type { Finish, Reply } from "../../domain/agent/events.ts";
import { CALLS_MAX } from "../../domain/agent/events.ts";
import type { UsageMeter } from "../../domain/agent/usage.ts";
import type { Json, JsonObject } from "../../domain/core/json.ts";
import { asObject, isJsonObject, toJson } from "../../domain/core/json.ts";
import { singleLine } from "../../domain/core/text.ts";
import type { Completion } from "../../runtime/agent/deployment.ts";
import { ModelError } from "../../runtime/agent/deployment.ts";
import { tooManyCalls } from "../providers/calls.ts";
import { RESPONSE_MAX_BYTES } from "../providers/response.ts";
import { usageOf } from "../providers/usage.ts";

interface Block {
  type: "reasoning" | "text" | "call";
  text: string;
  meta?: JsonObject;
}

const FINISHES: Record<string, Finish> = {
  stop: "stop",
  "tool-calls": "stop",
  length: "length",
  "content-filter": "refusal",
};

/** Builds one reply from the parts of a stream, or from a whole result. */
export class SdkReply {
  private readonly blocks: Block[] = [];
  private readonly open = new Map<string, Block>();
  private readonly calls: Reply["calls"] = [];
  private reason: LanguageModelV3FinishReason | undefined;
  private bytes = 0;

  constructor(private readonly meter: UsageMeter) {}

  /** Adds a part of a stream, and returns the text that it adds to the reply. */
  add(part: LanguageModelV3StreamPart): string {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = part.type.startsWith("text") ? "text" : "reasoning";
        const key = `${type} ${part.id}`;
        const block = this.open.get(key) ?? this.begin(type);
        const text = "delta" in part ? part.delta : "";
        this.extend(block, text, part.providerMetadata);
        if (part.type.endsWith("end")) this.open.delete(key);
        else this.open.set(key, block);
        return type === "text" ? text : "";
      }
      case "tool-input-delta":
        this.count(part.delta);
        return "";
      case "tool-call":
        // The provider has run such a call itself.
        if (part.providerExecuted) return "";
        if (this.calls.length === CALLS_MAX) throw tooManyCalls();
        this.calls.push({ name: part.toolName, arguments: part.input, providerId: part.toolCallId });
        this.extend(this.begin("call"), "", part.providerMetadata);
        return "";
      case "finish":
        this.finish(part);
        return "";
      case "raw":
        this.meterPrompt(asObject(part.rawValue));
        return "";
      case "error":
        this.meter.refused = true;
        throw part.error;
      default:
        return "";
    }
  }

  addWhole(result: LanguageModelV3GenerateResult): void {
    for (const part of result.content) {
      if (part.type === "tool-call") this.add(part);
      else if (part.type === "text" || part.type === "reasoning")
        this.extend(this.begin(part.type), part.text, part.providerMetadata);
    }
    this.finish(result);
  }

  build(): Completion {
    const { unified = "", raw } = this.reason ?? {};
    const finish = FINISHES[unified];
    if (!finish && raw === undefined) throw new ModelError("transient", "The answer ended before the reply did.");
    if (!finish)
      throw new ModelError("transient", `The provider ended the reply with "${singleLine(String(raw), 200)}".`);

    let text = "";
    const layout = this.blocks.flatMap(({ type, text: own, meta }) => {
      if (type === "text") text += own;
      // Providers refuse a blank block of text, so its white space goes with the next.
      if (type === "text" && own.trim() === "") return [];
      return { type, ...(type === "text" && { end: text.length }), ...(meta && { meta }) };
    });
    const reasoning = this.blocks.filter(({ type }) => type === "reasoning").map((block) => block.text);
    const reply = { text, calls: this.calls, ...(reasoning.length > 0 && { reasoning }), layout };
    return { reply, finish, usage: this.meter.reported };
  }

  private begin(type: Block["type"]): Block {
    const block = { type, text: "" };
    this.blocks.push(block);
    this.count(type);
    return block;
  }

  /** A signature can come with any part of its block. */
  private extend(block: Block, text: string, metadata: SharedV3ProviderMetadata | undefined): void {
    block.text += text;
    this.count(text);
    for (const [provider, fields] of Object.entries(asObject(metadata && toJson(metadata)))) {
      const given = Object.entries(asObject(fields)).filter(([, value]) => value !== null);
      block.meta = { ...block.meta, [provider]: { ...asObject(block.meta?.[provider]), ...Object.fromEntries(given) } };
    }
  }

  private count(output: string): void {
    const bytes = Buffer.byteLength(output);
    this.meter.unreportedBytes += bytes;
    this.bytes += bytes;
    if (this.bytes > RESPONSE_MAX_BYTES)
      throw new ModelError("transient", `The reply is longer than ${RESPONSE_MAX_BYTES} bytes.`);
  }

  /** Anthropic and Google count the prompt early, and the SDK tells that only at the end, which a stream may not reach. */
  private meterPrompt({ message, usageMetadata }: JsonObject): void {
    const {
      input_tokens = 0,
      cache_read_input_tokens,
      cache_creation_input_tokens,
    } = asObject(asObject(message).usage);
    const { promptTokenCount, cachedContentTokenCount } = asObject(usageMetadata);
    const ofClaude = sum([input_tokens, cache_read_input_tokens, cache_creation_input_tokens]);
    if (!ofClaude && !promptTokenCount) return;
    const cached = cache_read_input_tokens ?? cachedContentTokenCount;
    this.meter.reported = usageOf(
      chatUsage({ input: ofClaude || promptTokenCount, cached, written: cache_creation_input_tokens }),
    );
  }

  private finish({
    finishReason,
    usage,
    providerMetadata,
  }: Pick<LanguageModelV3GenerateResult, "finishReason" | "usage" | "providerMetadata">): void {
    // Version 2 gives the reason as a word.
    this.reason = typeof finishReason === "string" ? { unified: finishReason, raw: finishReason } : finishReason;
    this.meter.reported = usageOf(
      chatUsage(countsIn(asObject(toJson(usage)), asObject(toJson(providerMetadata ?? {})))),
    );
    if (this.meter.reported.outputTokens > 0) this.meter.unreportedBytes = 0;
  }
}

const sum = (counts: (Json | undefined)[]) => counts.reduce<number>((total, count) => total + Number(count ?? 0), 0);

type Counts = Partial<Record<"input" | "output" | "total" | "cached" | "written" | "reasoning", Json | undefined>>;

const chatUsage = ({ input, output, total, cached, written, reasoning }: Counts) =>
  toJson({
    ...{ prompt_tokens: input, completion_tokens: output, total_tokens: total },
    prompt_tokens_details: { cached_tokens: cached, cache_write_tokens: written },
    completion_tokens_details: { reasoning_tokens: reasoning },
  }) as JsonObject;

function countsIn(usage: JsonObject, metadata: JsonObject): Counts {
  const { inputTokens: input, outputTokens: output, cachedInputTokens: cached } = usage;
  if (isJsonObject(input)) {
    const { total, reasoning } = asObject(output);
    return { input: input.total, output: total, cached: input.cacheRead, written: input.cacheWrite, reasoning };
  }
  // Version 2 has plain numbers, and its providers of Claude count the cache's tokens beside the input.
  const ofClaude = metadata.anthropic ?? asObject(metadata.bedrock).usage;
  const written = asObject(ofClaude).cacheCreationInputTokens ?? asObject(ofClaude).cacheWriteInputTokens;
  const whole = sum([input, ...(ofClaude ? [cached, written] : [])]);
  return { input: whole, output, total: usage.totalTokens, cached, written, reasoning: usage.reasoningTokens };
}
