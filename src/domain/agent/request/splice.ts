/**
 * The stored form of a model request, and the function that expands it. This folder is frozen: requests logged by any
 * release must rebuild byte for byte, so a change here is a new version of `ModelRequested`, beside this one.
 */

import { z } from "zod";
import { canonicalJson, json, jsonObject } from "../../core/json.ts";
import { contextBytesOf, type FileView, fileViewSchema, shownFiles, viewsDigest } from "./file-views.ts";
import type { Message, Part, ToolText } from "./message.ts";
import { CUT_ARGUMENTS, clippedText, fill, type Prefix, rollingDigest, type Sources } from "./template.ts";

const droppableSchema = z.enum(["state", "memory", "reasoning"]);
export type Droppable = z.infer<typeof droppableSchema>;

const editSchema = z.union([
  /** Keeps a range of the previous request's messages. Texts longer than `clip` lose their middle. */
  z.object({ keep: z.tuple([z.int(), z.int()]), clip: z.int().optional() }),
  /** Adds a message. For a reply, `own` replaces it in requests to the model that wrote it. */
  z.object({ add: json, own: json.optional() }),
  /** Appends parts to the last message so far. */
  z.object({ extend: z.array(json) }),
  /** Takes parts out of the messages so far, from the index `from` on. An index below zero counts from the end. */
  z.object({ drop: z.array(droppableSchema), from: z.int() }),
  /** Replaces the text of results so far, by their calls' ids. */
  z.object({ results: z.record(z.string(), z.string()) }),
]);
export type Edit = z.infer<typeof editSchema>;

/** All of a request but its messages. */
const headSchema = z.object({
  /** The model's name in the config. */
  name: z.string(),
  provider: z.string(),
  /** The package that translates the request, with its version. */
  adapter: z.string(),
  model: z.string(),
  stream: z.boolean(),
  params: jsonObject,
  /** A template. */
  tools: json,
  format: jsonObject.optional(),
  placeholders: jsonObject.optional(),
});
export type Head = z.infer<typeof headSchema>;

export const spliceSchema = z.object({
  /** The head is left out if it has not changed. */
  head: headSchema.optional(),
  edits: z.array(editSchema),
  /** How files are shown. It is left out if it has not changed. */
  files: fileViewSchema.optional(),
});
export type Splice = z.infer<typeof spliceSchema>;

export interface Entry extends Prefix {
  message: Message;
  /** `answers` identifies the request that the reply answered. */
  own?: { author: string; answers?: string; message: Message } | undefined;
}

/** A request, in the form that the next splice builds on. Its digest is a rolling one, so only what is new is hashed. */
export interface Prompt extends Prefix {
  head: Omit<Head, "tools"> & Prefix & { tools: ToolText[]; toolsDigest: string; logged: string };
  entries: readonly Entry[];
  files: FileView;
}

/** A name alone would not do, since a fork or a deploy can give it to another model. */
export const authorOf = ({ name, provider, model }: Pick<Head, "name" | "provider" | "model">): string =>
  `${name} ${provider} ${model}`;

/** Identifies all that a model had been sent when it wrote a reply. `files` is the `viewsDigest` up to there. */
export const prefixId = ({ head }: Prompt, last: Entry | undefined, files: string): string =>
  `${head.toolsDigest} ${last?.digest} ${files}`;

export function expand(previous: Prompt | undefined, splice: Splice, sources: Sources): Prompt {
  let entries: Entry[] = [];
  for (const [index, edit] of splice.edits.entries()) {
    if ("keep" in edit) {
      const kept = previous?.entries.slice(...edit.keep) ?? [];
      const { clip } = edit;
      if (clip === undefined && entries.length === 0 && edit.keep[0] === 0) entries = kept;
      else for (const entry of kept) withEntry(entries, clip === undefined ? entry : clippedEntry(entry, clip));
    } else if ("add" in edit) {
      const messageIn = (template: typeof edit.add) => fill(template, sources) as unknown as Message;
      const own = edit.own && previous ? { ...answering(previous), message: messageIn(edit.own) } : undefined;
      const message = messageIn(edit.add);
      // A message that the next edit extends gets its digest then.
      if ("extend" in (splice.edits[index + 1] ?? {})) entries.push({ message, own, digest: "", bytes: 0 });
      else withEntry(entries, { message, own });
    } else if ("extend" in edit) {
      const added = fill(edit.extend, sources) as unknown as Part[];
      rewrite(entries, -1, (entry) => withParts(entry, [...entry.message.parts, ...added]));
    } else if ("drop" in edit) {
      rewrite(entries, edit.from, (entry) => without(entry, edit.drop));
    } else {
      rewrite(entries, 0, (entry) => withResults(entry, edit.results));
    }
  }

  const head = splice.head ? filledHead(splice.head, sources) : previous?.head;
  if (!head) throw new Error("The first request of a task has no head.");
  const files = splice.files ?? previous?.files ?? { limits: {} };
  const last = entries.at(-1);
  const shown = shownFiles(entries, files);
  const { digest } = rollingDigest(last, [head.digest, viewsDigest(shown)]);
  const bytes = (last?.bytes ?? 0) + head.bytes + contextBytesOf(shown);
  return { head, entries, files, digest, bytes };
}

/** A reply has two forms, of which a request holds one, so only the larger counts. */
export function withEntry(entries: Entry[], { message, own }: Pick<Entry, "message" | "own">): void {
  const { parts, ...rest } = own?.message ?? message;
  // Reading an event puts a file's fields into its schema's order, which must not change the digest.
  const digested = parts.map((part) => (part.type === "file" ? canonicalJson(part) : part));
  const { digest, bytes } = rollingDigest(entries.at(-1), Object.assign(rest, { parts: digested }));
  entries.push({ message, own, digest, bytes });
}

function answering(prompt: Prompt): { author: string; answers: string } {
  const files = viewsDigest(shownFiles(prompt.entries, prompt.files));
  return { author: authorOf(prompt.head), answers: prefixId(prompt, prompt.entries.at(-1), files) };
}

/** About what a provider writes around each tool. */
const TOOL_FRAME_BYTES = 32;

function filledHead(logged: Head, sources: Sources): Prompt["head"] {
  const tools = fill(logged.tools, sources) as unknown as ToolText[];
  const { name, provider, adapter, model, stream, params, format, placeholders } = logged;
  const ofTools = rollingDigest(undefined, tools);
  const { digest, bytes } = rollingDigest(ofTools, [name, provider, model, stream, params, format, placeholders]);
  return {
    ...{ name, provider, adapter, model, stream, params, format, placeholders, tools, digest },
    bytes: bytes + tools.length * TOOL_FRAME_BYTES,
    toolsDigest: ofTools.digest,
    logged: JSON.stringify(logged),
  };
}

function rewrite(entries: Entry[], from: number, change: (entry: Entry) => Entry): void {
  for (const entry of entries.splice(from)) withEntry(entries, change(entry));
}

const withParts = (entry: Entry, parts: Part[]): Entry => ({ ...entry, message: { ...entry.message, parts } });

function without(entry: Entry, dropped: readonly Droppable[]): Entry {
  const parts = entry.message.parts.filter(
    (part) => part.type !== "text" || !part.kind || !dropped.includes(part.kind),
  );
  return { ...withParts(entry, parts), own: dropped.includes("reasoning") ? undefined : entry.own };
}

function withResults(entry: Entry, texts: Record<string, string>): Entry {
  const replaced = (part: Part) => (part.type === "result" ? { ...part, text: texts[part.id] ?? part.text } : part);
  return withParts(entry, entry.message.parts.map(replaced));
}

/** Reasoning cannot be cut, since it is signed, so a reply with too much of it loses it all. */
function clippedEntry({ message, own }: Entry, clip: number): Pick<Entry, "message" | "own"> {
  const clippedPart = (part: Part): Part => {
    if (part.type === "call") return part.arguments.length > clip ? { ...part, arguments: CUT_ARGUMENTS } : part;
    const isCut = part.type === "result" || (part.type === "text" && part.kind !== "state");
    return isCut ? { ...part, text: clippedText(part.text, clip) } : part;
  };
  const clipped = (each: Message) => ({ ...each, parts: each.parts.map(clippedPart) });
  const isTooLong = own?.message.parts.some((part) => part.type === "reasoning" && JSON.stringify(part).length > clip);
  return { message: clipped(message), own: own && !isTooLong ? { ...own, message: clipped(own.message) } : undefined };
}
