/** A model request in Perdure's own terms. Each provider translates it to its own. */

import type { JsonObject } from "../../core/json.ts";
import type { Attachment } from "../../task/attachments.ts";

/** `meta` is a provider's own data, such as a signature. Only the model that wrote it is given it. */
interface WithMeta {
  meta?: JsonObject;
}

export interface TextPart extends WithMeta {
  type: "text";
  text: string;
  /** Marks what the runtime added, and takes out again when it rewrites the prompt. */
  kind?: "state" | "memory";
}

export interface FilePart {
  type: "file";
  file: Attachment;
  /** The revision of the event that it came with. */
  revision: number;
  /** How much of a document's text is shown, where the model does not get the file itself. */
  textBytes: number;
  /** Set in a request that is about to be sent: the file's bytes in base64. */
  data?: string;
}

export interface ReasoningPart extends WithMeta {
  type: "reasoning";
  text: string;
}

export interface CallPart extends WithMeta {
  type: "call";
  id: string;
  /** The id that the model gave the call. */
  providerId?: string;
  name: string;
  /** An object as JSON text. */
  arguments: string;
}

export interface ResultPart {
  type: "result";
  /** The id and the tool of its call. */
  id: string;
  name: string;
  text: string;
  isError?: true;
}

export type Part = TextPart | FilePart | ReasoningPart | CallPart | ResultPart;

/** A message of the role `tool` begins with one result. Files and the runtime's texts may follow it. */
export interface Message extends WithMeta {
  role: "system" | "user" | "assistant" | "tool";
  parts: Part[];
}

export interface ToolText {
  name: string;
  description: string;
  parameters: JsonObject;
}

export interface ModelRequest {
  provider: string;
  model: string;
  stream: boolean;
  params: JsonObject;
  tools: ToolText[];
  /** The JSON Schema that the reply is held to. */
  format?: JsonObject;
  /** Fields that the model demands of replies which it did not write. */
  placeholders?: JsonObject;
  messages: Message[];
  /** For a request that a caller wrote: its chat-completions body, and its settings as options of the AI SDK. */
  relayed?: { body: JsonObject; options: JsonObject };
}

export const textPart = (text: string): TextPart => ({ type: "text", text });

export const textMessage = (role: Message["role"], text: string): Message => ({ role, parts: [textPart(text)] });

export function partsOf<Type extends Part["type"]>({ parts }: Pick<Message, "parts">, type: Type) {
  return parts.filter((part): part is Extract<Part, { type: Type }> => part.type === type);
}

/** The texts and the result among some parts, as paragraphs. */
export function textOfParts(parts: readonly Part[]): string {
  let text: string | undefined;
  for (const part of parts)
    if (part.type === "text" || part.type === "result")
      text = text === undefined ? part.text : `${text}\n\n${part.text}`;
  return text ?? "";
}

export const isStatePart = (part: Part | undefined): part is TextPart => part?.type === "text" && part.kind === "state";

/** Claude is served by several providers, and has the same rules at each. */
export const isClaude = ({ provider, model }: Pick<ModelRequest, "provider" | "model">): boolean =>
  provider.startsWith("anthropic") || /claude/i.test(model);
