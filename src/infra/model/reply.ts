import { isJsonObject, type Json, type JsonObject } from "../../domain/json.ts";
import type { Finish, Reply } from "../../domain/task/model/events.ts";
import type { ReportedUsage } from "../../domain/task/model/usage.ts";
import { type Completion, ModelError } from "../../runtime/deployment.ts";
import { errorInBody } from "./failures.ts";

/** Fields of a provider's own that it needs back on a turn with tool calls. */
const TEXT_EXTRAS = ["reasoning_content", "reasoning"];
const OTHER_EXTRAS = ["reasoning_details", "extra_content", "thought_signature"];
const CALLS_MAX = 128;

type Call = Reply["calls"][number];

const objectIn = (value: Json | undefined): JsonObject => (isJsonObject(value) ? value : {});
const listIn = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);
const textIn = (value: Json | undefined): string => (typeof value === "string" ? value : "");
const countIn = (value: Json | undefined): number => (typeof value === "number" && value > 0 ? value : 0);

/** Builds one reply from a whole completion or from the chunks of a stream, however the provider bends the format. */
export class ReplyBuilder {
  finishReason: string | undefined;
  private sawChoice = false;
  private text = "";
  private thinking = "";
  private refused = false;
  private readonly extra: JsonObject = {};
  private readonly calls: Call[] = [];
  private readonly callsByIndex = new Map<Json | undefined, Call>();
  private usage: JsonObject = {};

  /** Gives the text that this piece adds. */
  add(piece: Json): string {
    const body = objectIn(piece);
    const choice = objectIn(listIn(body.choices)[0]);
    const error = body.error ?? choice.error;
    if (error) throw errorInBody(error);
    this.sawChoice ||= isJsonObject(choice.delta ?? choice.message);
    this.finishReason = textIn(choice.finish_reason) || this.finishReason;
    this.usage = objectIn(body.usage ?? objectIn(body.x_groq).usage ?? this.usage);

    const whole = isJsonObject(choice.message) && !isJsonObject(choice.delta);
    const message = objectIn(whole ? choice.message : choice.delta);
    addExtras(this.extra, message);
    for (const call of listIn(message.tool_calls)) this.addCall(objectIn(call), whole);
    this.refused ||= textIn(message.refusal) !== "";
    const added = this.textOf(message.content) + textIn(message.refusal);
    this.text += added;
    return added;
  }

  build(): Completion {
    if (!this.sawChoice)
      throw new ModelError("transient", "The answer held no message. Is this a chat-completions endpoint?");
    if (this.finishReason === "error") throw new ModelError("transient", "The provider ended the reply with an error.");
    if (this.calls.length > CALLS_MAX) {
      throw new ModelError(
        "transient",
        `The reply asks for ${this.calls.length} tool calls; the limit is ${CALLS_MAX}.`,
      );
    }
    const [inline = "", thought = ""] = /^\s*<think>([\s\S]*?)(?:<\/think>\s*|$)/.exec(this.text) ?? [];
    const thinking = this.thinking + thought;
    const reply: Reply = {
      text: this.text.slice(inline.length),
      calls: this.calls,
      ...(Object.keys(this.extra).length > 0 && { extra: this.extra }),
      ...(thinking !== "" && { thinking }),
    };
    return { reply, finish: this.finish(), usage: usageOf(this.usage) };
  }

  private finish(): Finish {
    if (this.refused || this.finishReason === "content_filter") return "refusal";
    return this.finishReason === "length" || this.finishReason === "model_length" ? "length" : "stop";
  }

  private textOf(content: Json | undefined): string {
    if (!Array.isArray(content)) return textIn(content);
    const parts = content.map(objectIn);
    for (const { thinking } of parts) this.thinking += textIn(thinking) + textsOf(listIn(thinking).map(objectIn));
    return textsOf(parts.filter(({ type }) => type !== "thinking"));
  }

  /** Streams tell calls apart by `index`. Some leave it out or always send 0, and then a new name begins a new call. */
  private addCall(piece: JsonObject, whole: boolean): void {
    const { name, arguments: args } = objectIn(piece.function);
    const id = textIn(piece.id);
    let call = whole ? undefined : this.callsByIndex.get(piece.index);
    const namesAnother =
      call?.name && textIn(name) && (typeof piece.index !== "number" || (id && id !== call.providerId));
    if (!call || namesAnother) {
      call = { name: "", arguments: "", providerId: "" };
      this.calls.push(call);
      this.callsByIndex.set(piece.index, call);
    }
    call.providerId ||= id;
    call.name ||= textIn(name);
    call.arguments += isJsonObject(args) ? JSON.stringify(args) : textIn(args);
    const extra = addExtras(call.extra ?? {}, piece);
    if (Object.keys(extra).length > 0) call.extra = extra;
  }
}

function textsOf(parts: JsonObject[]): string {
  return parts.map(({ text }) => textIn(text)).join("");
}

function addExtras(extra: JsonObject, piece: JsonObject): JsonObject {
  for (const field of TEXT_EXTRAS) {
    if (typeof piece[field] === "string") extra[field] = textIn(extra[field]) + piece[field];
  }
  for (const field of OTHER_EXTRAS) {
    const value = piece[field];
    if (value) extra[field] = Array.isArray(value) ? [...listIn(extra[field]), ...value] : value;
  }
  return extra;
}

/** Some providers leave reasoning out of `completion_tokens` and count it only in the total. */
function usageOf(usage: JsonObject): ReportedUsage {
  const inputTokens = countIn(usage.prompt_tokens);
  const cached = countIn(objectIn(usage.prompt_tokens_details).cached_tokens ?? usage.prompt_cache_hit_tokens);
  return {
    inputTokens,
    outputTokens: Math.max(countIn(usage.completion_tokens), countIn(usage.total_tokens) - inputTokens),
    cachedTokens: Math.min(cached, inputTokens),
    costUsd: countIn(usage.cost) || null,
  };
}
