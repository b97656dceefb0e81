import type { Finish, Reply } from "../../domain/agent/events.ts";
import { isFree, newMeter } from "../../domain/agent/usage.ts";
import { asObject, isJsonObject, type Json, type JsonObject } from "../../domain/core/json.ts";
import { singleLine } from "../../domain/core/text.ts";
import { type Completion, ModelError } from "../../runtime/agent/deployment.ts";
import { CallsBuilder } from "./calls.ts";
import { Extras } from "./extras.ts";
import { errorInBody, reportsError } from "./failures.ts";
import { listIn, textIn } from "./fields.ts";
import { finishOf, isAbort } from "./finish.ts";
import { splitThinking } from "./thinking.ts";
import { readTokensOf, usageOf } from "./usage.ts";

const OUTPUT_DEPTH = 4;

/** Builds one reply from a whole completion or from the chunks of a stream, however the provider bends the format. */
export class ReplyBuilder {
  private finish: Finish | undefined;
  private abortReason: string | undefined;
  private sawChoice = false;
  private text = "";
  private thinking = "";
  private refused = false;
  private readonly extras = new Extras();
  private readonly calls = new CallsBuilder();
  private usage: JsonObject = {};

  constructor(private readonly meter = newMeter()) {}

  /** Whether the provider has said why the reply ended. */
  get ended(): boolean {
    return this.finish !== undefined || this.abortReason !== undefined;
  }

  /** Adds a completion or a chunk, and returns the text that it adds to the reply. */
  add(piece: Json): string {
    const body = asObject(piece);
    const choice = asObject(listIn(body.choices)[0]);
    const streamed = !isJsonObject(choice.message) || isJsonObject(choice.delta);
    const message = asObject(streamed ? choice.delta : choice.message);
    this.measure(body, message);
    const error = reportsError(piece) ? piece : choice.error;
    if (error) {
      this.meter.refused = true;
      throw errorInBody(error);
    }
    this.sawChoice ||= isJsonObject(choice.delta ?? choice.message);
    this.addFinish(textIn(choice.finish_reason), textIn(choice.native_finish_reason));
    this.extras.add(message, streamed);
    for (const call of listIn(message.tool_calls)) this.calls.add(asObject(call), streamed);
    this.refused ||= textIn(message.refusal) !== "";
    const added = this.textOf(message.content) + textIn(message.refusal);
    this.text += added;
    return added;
  }

  build(): Completion {
    if (this.abortReason !== undefined) {
      throw new ModelError("transient", `The provider ended the reply with "${singleLine(this.abortReason, 200)}".`);
    }
    const finish = this.refused ? "refusal" : (this.finish ?? "stop");
    if (!this.sawChoice && finish === "stop") {
      throw new ModelError("transient", "The answer held no message. Is this a chat-completions endpoint?");
    }
    const inline = splitThinking(this.text, this.thinking !== "" || this.extras.hasReasoning);
    const thinking = this.thinking + inline.thinking;
    const reply: Reply = {
      text: inline.text,
      calls: this.calls.build(),
      ...this.extras.build(),
      ...(thinking !== "" && { thinking }),
    };
    return { reply, finish, usage: usageOf(this.usage), readTokens: readTokensOf(this.usage) };
  }

  /** Counts unreported output. A usage report covers all output so far, including that of its own chunk. */
  private measure(body: JsonObject, { role, ...output }: JsonObject): void {
    this.meter.unreportedBytes += textBytesIn(output);
    const usage = body.usage ?? asObject(body.x_groq).usage;
    if (!isJsonObject(usage)) return;
    this.usage = usage;
    const reported = usageOf(usage);
    if (!isFree(reported)) this.meter.reported = reported;
    if (reported.outputTokens > 0) this.meter.unreportedBytes = 0;
  }

  /** Some servers spell "no reason yet" as a word, and some close every stream with a `stop` of their own. */
  private addFinish(reason: string, nativeReason: string): void {
    if (/^(|null|none)$/i.test(reason)) return;
    const finish = finishOf(reason);
    if (finish !== "refusal" && isAbort(nativeReason)) this.abortReason ??= nativeReason;
    else if (!finish) this.abortReason ??= reason;
    else if (finish !== "stop" || !this.finish) this.finish = finish;
  }

  private textOf(content: Json | undefined): string {
    if (!Array.isArray(content)) return textIn(content);
    const parts = content.map(asObject);
    for (const { thinking } of parts) this.thinking += textIn(thinking) + textsOf(listIn(thinking).map(asObject));
    return textsOf(parts.filter(({ type }) => type !== "thinking"));
  }
}

/** Counts the bytes of text, reasoning and call arguments, in whichever fields they come. */
function textBytesIn(value: Json, depth = 0): number {
  if (typeof value === "string") return Buffer.byteLength(value);
  if (value === null || typeof value !== "object" || depth > OUTPUT_DEPTH) return 0;
  return Object.values(value).reduce<number>((sum, each) => sum + textBytesIn(each, depth + 1), 0);
}

function textsOf(parts: JsonObject[]): string {
  return parts.map(({ text }) => textIn(text)).join("");
}
