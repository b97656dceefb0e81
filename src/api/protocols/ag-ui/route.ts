import type { ContentPart, Message, ResumeEntry, RunAgentInput, UserMessage } from "@ag-ui/core";
import type { Router } from "express";
import { z } from "zod";
import type { Client } from "../../../client/methods.ts";
import { badInput } from "../../../domain/core/errors.ts";
import { sendEventStream, untilClosed } from "../../transport/event-stream.ts";
import type { RouteDeps } from "../../transport/http.ts";
import { type Asked, answer, askedBy, decide, unlessOvertaken } from "../core/decisions.ts";
import { answeringErrors, callerOf, parsePart, protocolRouter, refusalOf, sdkFor } from "../core/routing.ts";
import { newMessagesIn, type SentFile, type SentMessage, Thread, toldIn } from "../core/thread.ts";
import { turnOf } from "../core/turn.ts";
import { type AgUiEvent, RunEvents } from "./events.ts";
import { answerSchema, decisionSchema } from "./interrupts.ts";
import { stateReader } from "./state.ts";

interface Sdk {
  "@ag-ui/core/schemas": typeof import("@ag-ui/core/schemas");
  "@ag-ui/encoder": typeof import("@ag-ui/encoder");
}

/** Serves `POST /ag-ui/<agent>`. A thread is one task, and a run is one of its turns. */
export function agUiRoute(deps: RouteDeps): Router {
  return protocolRouter(deps)
    .post("/:agent", async (request, response) => {
      const sdk = sdkFor<Sdk>(response, "AG-UI", ["@ag-ui/core/schemas", "@ag-ui/encoder"]);
      const input = parsePart(sdk["@ag-ui/core/schemas"].RunAgentInputSchema, request.body, "The run") as RunAgentInput;
      const caller = callerOf(request, deps);
      const { client } = caller;
      const thread = new Thread(caller, request.params.agent, input.threadId);
      const messages = newMessagesIn(input.messages).map((message) => sentIn(message as UserMessage));
      const answers = (input.resume ?? []).map((entry) => answerIn(entry, client));

      const notices = [];
      for (const { give } of answers) notices.push(...(await unlessOvertaken(give())));
      notices.push(...(await thread.deliver(messages, Object(input.forwardedProps).input)));
      const task = await thread.task();
      if (!task) throw badInput("The thread has not begun. Send a message of the user's.");

      const asked = answers.map(({ asked }) => asked);
      const afterRevision = resumePoint(
        toldIn(input.state, task),
        asked,
        messages.length > 0 ? task.turnRevision : undefined,
      );
      const isWhole = afterRevision < 0;
      const signal = untilClosed(response, deps.stopping);
      const turn = turnOf(client, task.id, {
        afterRevision,
        known: isWhole ? [] : callIdsIn(input.messages),
        decided: asked.map(({ target }) => target),
        answersChildren: true,
        signal,
      });
      const run = new RunEvents({ ...input, taskId: task.id, isWhole, readState: stateReader(client, input.state) });
      const encoder = new sdk["@ag-ui/encoder"].EventEncoder();
      const encode = (event: AgUiEvent) => encoder.encodeSSE(event as Parameters<typeof encoder.encodeSSE>[0]);
      async function* encoded(notices: string[]) {
        try {
          for await (const event of run.of(turn, notices)) yield encode(event);
        } catch (error) {
          const { message, code } = refusalOf(error, deps);
          yield encode({ type: "RUN_ERROR", message, code });
        }
      }
      await sendEventStream(response, encoded(notices), signal);
    })
    .use(
      answeringErrors(deps, (response, { message, code }) =>
        response.json({ errors: [{ message, extensions: { code } }] }),
      ),
    );
}

/**
 * A run goes on from where the client's last one ended. One that brings nothing new, or repeats its answers, comes from a
 * client that has lost its connection or its messages, and begins at -1.
 */
function resumePoint(told: number | undefined, answered: Asked[], newMessage: number | undefined): number {
  if (answered.length === 0) return newMessage === undefined ? -1 : Math.min(told ?? newMessage, newMessage);
  const askedAt = Math.min(...answered.map(({ told }) => told));
  return (told ?? askedAt) > askedAt ? -1 : askedAt;
}

/** An approval that is abandoned is denied. A question that is abandoned stays open. */
function answerIn({ interruptId, status, payload }: ResumeEntry, client: Client) {
  const asked = askedBy(interruptId);
  const what = `The payload for ${interruptId}`;
  if (asked.kind === "approval") {
    const given = status === "cancelled" ? false : payload;
    const { editedArgs, ...decision } = parsePart(
      decisionSchema,
      typeof given === "boolean" ? { approved: given } : given,
      what,
    );
    return { asked, give: () => decide(client, asked, { ...decision, arguments: editedArgs }) };
  }
  if (status === "cancelled") return { asked, give: async () => {} };
  const text = typeof payload === "string" ? payload : parsePart(answerSchema, payload, what).answer;
  return { asked, give: () => answer(client, asked, text) };
}

function sentIn({ id, content }: UserMessage): SentMessage {
  const parts: ContentPart[] = typeof content === "string" ? [{ type: "text", text: content }] : content;
  return {
    id,
    text: parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n"),
    files: parts.flatMap((part) => (part.type === "text" ? [] : fileIn(part))),
  };
}

const fileNameSchema = z.object({ filename: z.string().optional() }).catch({});

function fileIn({ source, metadata }: Exclude<ContentPart, { type: "text" }>): SentFile {
  const url = source.type === "data" ? `data:;base64,${source.value}` : source.value;
  return { url, type: source.mimeType, name: fileNameSchema.parse(metadata).filename };
}

const callIdsIn = (messages: Message[]) =>
  messages.flatMap((message) => (message.role === "assistant" && message.toolCalls?.map(({ id }) => id)) || []);
