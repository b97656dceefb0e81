import { z } from "zod";
import { PerdureError } from "../core/errors.ts";

/** How an event names a file. The bytes are kept outside the log, and `sha256` ties them to it. */
const attachmentSchema = z.object({
  id: z.string(),
  name: z.string(),
  /** Its media type, such as `image/png`. */
  type: z.string(),
  bytes: z.int(),
  sha256: z.string(),
  width: z.int().optional(),
  height: z.int().optional(),
  pages: z.int().optional(),
  /** The size of a document's text, which is stored with it. */
  textBytes: z.int().optional(),
  /** Set for a document that holds something which is redacted in its text. A model gets only that text. */
  redacted: z.literal(true).optional(),
  /** Why the document's text could not be read. */
  problem: z.string().optional(),
});
export type Attachment = z.infer<typeof attachmentSchema>;

/** The field of an event's content that lists its files. */
export const attachmentsField = { attachments: z.array(attachmentSchema).optional() };

/** The most files of one message or one result. */
export const ATTACHMENTS_MAX = 20;

/** Gives the field to spread into an event's content. It is left out when there is no file. */
export function withAttachments(attachments: readonly Attachment[] | undefined): { attachments?: Attachment[] } {
  return attachments?.length ? { attachments: [...attachments] } : {};
}

export function attachmentsIn(event: { content: unknown } | undefined): Attachment[] {
  return (event?.content as { attachments?: Attachment[] } | null | undefined)?.attachments ?? [];
}

/** Tells from an event's stored content, without parsing it, whether it can name a file. */
export const mayNameFiles = (payload: Buffer): boolean => payload.includes('"attachments":[');

/** Content as a repeated request is compared. Each upload has its own id, also when the bytes are the same. */
export function withoutFileIds(content: unknown): unknown {
  const attachments = attachmentsIn({ content }).map(({ name, sha256 }) => [name, sha256]);
  return attachments.length > 0 ? { ...(content as object), attachments } : content;
}

/** Browsers and phones record speech in containers that could also hold video. */
export const isAudio = ({ type }: Attachment): boolean => /^audio\/|^video\/(webm|mp4)$|^application\/ogg$/.test(type);

/** The files that stay with a message whose text a fork replaces. The new text takes the place of what was spoken too. */
export const keptAfterEdit = (event: { content: unknown } | undefined): Attachment[] =>
  attachmentsIn(event).filter((file) => !isAudio(file));

export function checkAttachmentCount(count: number): void {
  if (count > ATTACHMENTS_MAX)
    throw new PerdureError("LIMIT_EXCEEDED", `A message has at most ${ATTACHMENTS_MAX} attachments.`);
}
