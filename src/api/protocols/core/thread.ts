import { z } from "zod";
import { failedWith, RequestError } from "../../../client/transport.ts";
import { badInput, PerdureError } from "../../../domain/core/errors.ts";
import { checkAttachmentCount } from "../../../domain/task/attachments.ts";
import type { Caller } from "./routing.ts";

/** The most new messages in one request. */
const MESSAGES_MAX = 20;
const FROM_THE_LOG = "perdure:";

const THREAD = `query ($agent: String!, $name: String!, $subject: String) {
  thread(agent: $agent, name: $name, subject: $subject) { id turnRevision } }`;

export interface SentFile {
  /** A data URL, or the address of a file that has been uploaded. */
  url: string;
  name?: string | undefined;
  type?: string | undefined;
}

export interface SentMessage {
  id: string;
  text: string;
  files: SentFile[];
}

export interface ThreadTask {
  id: string;
  turnRevision: number;
}

/** The id of a message that a client gets from the log. */
export const messageId = (taskId: string, ...parts: (string | number)[]) => FROM_THE_LOG + [taskId, ...parts].join(":");

export const isFromLog = (id: string) => id.startsWith(FROM_THE_LOG);

/** The log is the history. Of what a client sends, only the user's messages after the last reply can be new. */
export function newMessagesIn<Message extends { id: string; role: string }>(messages: Message[]): Message[] {
  const fresh = messages
    .slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)
    .filter(({ id, role }) => role === "user" && !isFromLog(id));
  if (fresh.length > MESSAGES_MAX)
    throw new PerdureError("LIMIT_EXCEEDED", `A request has at most ${MESSAGES_MAX} new messages.`);
  return fresh;
}

const cursorSchema = z.object({ taskId: z.string(), revision: z.int().min(0) });

/** How far a client has been told the task, by the note that its last turn left with it. */
export function toldIn(note: unknown, task: ThreadTask): number | undefined {
  const { data } = cursorSchema.safeParse(note);
  return data?.taskId === task.id ? data.revision : undefined;
}

/** One of a caller's conversations with an agent. */
export class Thread {
  constructor(
    private readonly caller: Caller,
    private readonly agent: string,
    private readonly name: string,
  ) {}

  async task(): Promise<ThreadTask | null> {
    const { agent, name, caller } = this;
    const variables = { agent, name, subject: caller.subject };
    return (await caller.client.request<{ thread: ThreadTask | null }>(THREAD, variables)).thread;
  }

  /**
   * Delivers each message once, however often it is sent. A client keeps a message that was refused, and sends it again
   * before the next, so only the last one can fail the request. Gives the reasons for which others were refused.
   */
  async deliver(messages: SentMessage[], input: unknown): Promise<string[]> {
    const refusals: string[] = [];
    const isInputAlone = input !== undefined && messages.length === 0 && !(await this.task());
    const all = isInputAlone ? [{ id: "input", text: "", files: [] }] : messages;
    for (const message of all) {
      try {
        await this.send(message, input);
      } catch (error) {
        const isRefusal =
          (error instanceof RequestError || error instanceof PerdureError) && error.code !== "UNAVAILABLE";
        if (!isRefusal || message === all.at(-1)) throw error;
        refusals.push(`An earlier message was not delivered. ${error.message}`);
      }
    }
    return refusals;
  }

  private async send({ id, text: goal, files }: SentMessage, input: unknown): Promise<void> {
    checkAttachmentCount(files.length);
    const { agent, name: thread, caller } = this;
    const attachments: string[] = [];
    for (const file of files) attachments.push(await this.upload(file));
    const message = { agent, thread, subject: caller.subject, goal, attachments, idempotencyKey: id };
    // A client sends the input with every message, and only the one that begins the thread takes it.
    await caller.client.start({ ...message, input }).catch((error) => {
      if (input === undefined || !failedWith(error, "CONFLICT")) throw error;
      return caller.client.start(message);
    });
  }

  /** The server fetches no address that a caller gives it. */
  private async upload({ url, name, type }: SentFile): Promise<string> {
    if (!url.startsWith("data:")) {
      const uploaded = /(?:^|\/)files\/([\w-]+)$/.exec(url)?.[1];
      if (uploaded) return uploaded;
      throw badInput("A file must come as data, or as /files/<id> after an upload. No other address is fetched.");
    }
    const unreadable = () => Promise.reject(badInput("A file's data is not valid base64."));
    const bytes = await fetch(url).then((decoded) => decoded.blob(), unreadable);
    const { client, subject } = this.caller;
    return (await client.upload(bytes, { name, type: type || undefined, subject })).id;
  }
}
