import type { z } from "zod";
import type { JsonObject } from "../../core/json.ts";
import { chatBody } from "./chat.ts";
import type { WirePrompt } from "./format-1.ts";
import { expandWire, upgraded, wireBody, type wireSpliceSchema } from "./format-1.ts";
import { relayedAsPrompt } from "./from-chat.ts";
import type { RelayedPrompt } from "./relayed.ts";
import { relayedBody } from "./relayed.ts";
import type { Prompt, Splice } from "./splice.ts";
import { expand } from "./splice.ts";
import type { Sources } from "./template.ts";
import type { FileContent } from "./view.ts";
import { requestOf } from "./view.ts";

/** A request as it was logged, in any format. */
export type LoggedPrompt = Prompt | WirePrompt | RelayedPrompt;

export const isWire = (prompt: LoggedPrompt): prompt is WirePrompt => "tail" in prompt;

export const isOwn = (prompt: LoggedPrompt): prompt is Prompt => "files" in prompt;

export function promptOf(prompt: LoggedPrompt): Prompt {
  if (isWire(prompt)) return upgraded(prompt);
  return isOwn(prompt) ? prompt : relayedAsPrompt(prompt);
}

export function expandLogged(
  previous: LoggedPrompt | undefined,
  splice: Splice | z.infer<typeof wireSpliceSchema>,
  sources: Sources,
): LoggedPrompt {
  if ("edits" in splice) return expand(previous && promptOf(previous), splice, sources);
  return expandWire(previous && isWire(previous) ? previous : undefined, splice, sources);
}

/** The request in one form for all formats and providers, by which two are compared. */
export function comparableBody(prompt: LoggedPrompt, contents?: ReadonlyMap<string, FileContent>): JsonObject {
  if (isWire(prompt)) return wireBody(prompt);
  if (!isOwn(prompt)) return relayedBody(prompt);
  const { provider } = prompt.head;
  if (provider === "openai") return chatBody(requestOf(prompt, contents));
  const entries = prompt.entries.map((entry) => ({ ...entry, own: undefined }));
  return { provider, ...chatBody(requestOf({ ...prompt, entries }, contents)) };
}

/** The request as people are shown it. `digest` is that of the body that was sent, once its outcome is logged. */
export function shownBody(
  prompt: LoggedPrompt,
  contents: ReadonlyMap<string, FileContent>,
  digest: string | null,
): JsonObject {
  if (isWire(prompt)) return wireBody(prompt);
  const { provider, adapter } = prompt.head;
  if (!isOwn(prompt)) return { ...relayedBody(prompt), provider, adapter, digest };
  const request = requestOf(prompt, contents);
  return {
    ...(provider === "openai" ? chatBody(request) : (request as unknown as JsonObject)),
    provider,
    adapter,
    digest,
  };
}
