import { fileNeed } from "../../domain/archive/events.ts";
import { blobNamedIn } from "../../domain/audit/bundle.ts";
import type { Frame } from "../../domain/log/content.ts";
import { decodeHeader, type Header } from "../../domain/log/envelope.ts";
import { blobStream, isForkStream, taskStream } from "../../domain/log/streams.ts";
import { attachmentsIn, mayNameFiles } from "../../domain/task/attachments.ts";
import type { StoredEvent } from "../log/event-store.ts";
import { parentOf } from "../log/fork-streams.ts";
import { keyOwnerOf } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";

export const beginsFork = ({ stream, revision }: StoredEvent): boolean => revision === 0 && isForkStream(stream);

/** Whose key an event's content is under. What has none counts as the deployment's. */
export const ownerIn = (log: Log, { keyId }: Pick<Header, "keyId">): string =>
  keyOwnerOf(keyId) ?? log.keyring.deployment.ref;

/** The streams and files without which an event is not whole. `content` is undefined if it has none, or is erased. */
export async function needsOf(log: Log, stored: StoredEvent, content: Frame | undefined): Promise<string[]> {
  const header = decodeHeader(stored);
  const needs = beginsFork(stored) ? [taskStream(parentOf(header))] : [];
  if (!content || content.kind === "bytes") return needs;
  const blob = blobNamedIn(content);
  if (blob) needs.push(blobStream(blob));
  const { blobs } = log.traitsOf(stored.type);
  if (!blob && !blobs && !mayNameFiles(content.payload)) return needs;
  const event = await log.openAny(stored);
  return [
    ...needs,
    ...((event.content === null ? undefined : blobs?.(event.content)) ?? []).map(({ name }) => blobStream(name)),
    ...attachmentsIn(event).map(({ id }) => fileNeed(ownerIn(log, header), id)),
  ];
}
