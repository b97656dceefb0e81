import type { UIMessage, UIMessageChunk } from "ai";
import type { Request, Response, Router } from "express";
import { z } from "zod";
import type { Client } from "../../../client/methods.ts";
import { badInput, PerdureError } from "../../../domain/core/errors.ts";
import { KEEP_ALIVE_MS, UNBUFFERED, untilClosed } from "../../transport/event-stream.ts";
import type { RouteDeps } from "../../transport/http.ts";
import { askedBy, decide, unlessOvertaken } from "../core/decisions.ts";
import { answeringErrors, callerOf, parsePart, protocolRouter, refusalOf, sdkFor } from "../core/routing.ts";
import { isFromLog, newMessagesIn, type SentMessage, Thread, type ThreadTask, toldIn } from "../core/thread.ts";
import { type TurnOptions, turnOf } from "../core/turn.ts";
import { chunksOf } from "./chunks.ts";
import { historyOf, replyId } from "./history.ts";

type Sdk = typeof import("ai");

const partSchema = z.looseObject({
  type: z.string(),
  toolCallId: z.string().optional(),
  state: z.string().optional(),
  approval: z.object({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() }).optional(),
});

const bodySchema = z.object({
  id: z.string(),
  messages: z.array(
    z.object({ id: z.string(), role: z.string(), metadata: z.unknown().optional(), parts: z.array(partSchema) }),
  ),
  trigger: z.string().optional(),
  messageId: z.string().optional(),
  input: z.unknown().optional(),
});

type Body = z.infer<typeof bodySchema>;

const sdkOf = (response: Response) => sdkFor<{ ai: Sdk }>(response, "The AI SDK's chat protocol", ["ai"]).ai;

/** Serves the AI SDK's `useChat`. A chat is one task, and each of the assistant's messages is one of its turns. */
export function chatRoute(deps: RouteDeps): Router {
  const open = (request: Request<{ agent: string }>, chatId: string) => {
    const caller = callerOf(request, deps);
    return { client: caller.client, thread: new Thread(caller, request.params.agent, chatId) };
  };
  return protocolRouter(deps)
    .post("/:agent", async (request, response) => {
      const sdk = sdkOf(response);
      const body = parsePart(bodySchema, request.body, "The chat");
      const { client, thread } = open(request, body.id);
      if (body.trigger === "regenerate-message") requireLatest(body, await thread.task());
      const { decisions, known, metadata, isContinued } = answersIn(body);
      const messages = isContinued ? [] : await sentIn(newMessagesIn(body.messages), sdk);

      const notices = [];
      for (const { asked, ...decision } of decisions)
        notices.push(...(await unlessOvertaken(decide(client, asked, decision))));
      notices.push(...(await thread.deliver(messages, body.input)));
      const task = await thread.task();
      if (!task) throw badInput("The chat has not begun. Send a message of the user's.");
      const asked = decisions.map(({ asked }) => asked);
      const continued = {
        afterRevision: Math.min(...asked.map(({ told }) => told)),
        known,
        decided: asked.map(({ target }) => target),
      };
      // The agent may have said more since the client's last turn, as when an approval has expired.
      const afterRevision = Math.min(toldIn(metadata, task) ?? Infinity, task.turnRevision);
      await stream(response, deps, {
        client,
        task,
        notices,
        isContinued,
        from: isContinued ? continued : { afterRevision },
      });
    })
    .get("/:agent/:chatId/stream", async (request, response) => {
      const { client, thread } = open(request, request.params.chatId);
      const task = await thread.task();
      // A turn that has ended is told again too, since it may have ended while the client was away.
      if (task) await stream(response, deps, { client, task, notices: [] });
      else response.status(204).end();
    })
    .get("/:agent/:chatId", async (request, response) => {
      const { client, thread } = open(request, request.params.chatId);
      const task = await thread.task();
      const signal = untilClosed(response, deps.stopping);
      response.json(
        task ? await historyOf(task.id, turnOf(client, task.id, { afterRevision: -1, signal }), deps.limits) : [],
      );
    })
    .use(answeringErrors(deps, (response, { message }) => response.type("text/plain").send(message)));
}

function requireLatest({ messageId }: Body, task: ThreadTask | null): void {
  if (task && messageId !== undefined && isFromLog(messageId) && messageId !== replyId(task.id, task.turnRevision))
    throw new PerdureError("CONFLICT", "An earlier reply cannot be written again, since the chat has gone on from it.");
}

/** The approvals that the user has just answered. They are in the last step of the message that the client goes on with. */
function answersIn({ messages, messageId }: Body) {
  const replies = messages.filter(({ role }) => role === "assistant");
  const reply = replies.find(({ id }) => id === messageId) ?? replies.at(-1);
  const parts = reply?.parts ?? [];
  const decisions = parts
    .slice(parts.findLastIndex(({ type }) => type === "step-start") + 1)
    .flatMap(({ state, approval }) =>
      state === "approval-responded" && approval?.approved !== undefined
        ? { asked: askedBy(approval.id), approved: approval.approved, comment: approval.reason }
        : [],
    );
  const isLatest = reply?.id === messageId || reply === messages.at(-1);
  if (reply && isLatest && decisions.length === 0)
    throw badInput("The request has neither a new message of the user's nor the answer to an approval.");
  return {
    decisions,
    metadata: reply?.metadata,
    known: parts.flatMap(({ toolCallId }) => toolCallId ?? []),
    isContinued: decisions.length > 0 && isLatest,
  };
}

async function sentIn(messages: Body["messages"], sdk: Sdk): Promise<SentMessage[]> {
  if (messages.length === 0) return [];
  const checked = await sdk.safeValidateUIMessages<UIMessage>({ messages });
  if (!checked.success) throw badInput("A message of the user's is not a valid UIMessage.");
  return checked.data.map(({ id, parts }) => ({
    id,
    text: parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n"),
    files: parts.flatMap((part) =>
      part.type === "file" ? { url: part.url, name: part.filename, type: part.mediaType } : [],
    ),
  }));
}

interface Streamed {
  client: Client;
  task: ThreadTask;
  notices: string[];
  /** Whether it adds to the client's message. */
  isContinued?: boolean;
  /** By default, the latest turn is told from its beginning. */
  from?: Omit<TurnOptions, "signal">;
}

function stream(
  response: Response,
  deps: RouteDeps,
  { client, task, notices, isContinued, from }: Streamed,
): Promise<void> {
  const signal = untilClosed(response, deps.stopping);
  const turn = turnOf(client, task.id, { afterRevision: task.turnRevision, ...from, signal });
  async function* chunks(): AsyncGenerator<UIMessageChunk> {
    try {
      yield* chunksOf(turn, {
        messageId: isContinued ? undefined : replyId(task.id, task.turnRevision),
        known: from?.known,
        notices,
      });
    } catch (error) {
      yield { type: "error", errorText: refusalOf(error, deps).message };
    }
  }
  const options = { response, headers: UNBUFFERED, keepAliveMs: KEEP_ALIVE_MS };
  return sdkOf(response).pipeUIMessageStreamToResponse({ ...options, stream: ReadableStream.from(chunks()) });
}
