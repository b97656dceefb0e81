import { z } from "zod";
import { jsonObject } from "../core/json.ts";
import { singleLine } from "../core/text.ts";

/** A conversation in OpenAI's format, as it is read for an import. */

const textSchema = z
  .union(
    [
      z.string(),
      z.array(z.looseObject({ type: z.string(), text: z.string().optional(), refusal: z.string().optional() })),
    ],
    { error: "expected text, or a list of parts" },
  )
  .nullish()
  .transform((content, context) => {
    if (!Array.isArray(content)) return content ?? "";
    const other = content.find(({ text, refusal }) => text === undefined && refusal === undefined);
    if (other)
      context.addIssue({
        code: "custom",
        message: `a part of the type "${singleLine(other.type, 40)}" cannot be imported, only text`,
      });
    return content.map(({ text, refusal }) => text ?? refusal).join("");
  });

const toolName = z.string().regex(/^[\w-]{1,64}$/, "a tool's name has 1 to 64 letters, digits, _ or -");
const functionSchema = z.object({
  name: toolName,
  arguments: z
    .unknown()
    .optional()
    .transform((given) => (typeof given === "string" ? given : JSON.stringify(given ?? {}))),
});

const messageSchema = z.object({
  role: z.enum(["system", "developer", "user", "assistant", "tool", "function"]),
  content: textSchema,
  tool_calls: z
    .array(z.object({ id: z.string().nullish(), function: functionSchema }))
    .max(128)
    .nullish(),
  function_call: functionSchema.nullish(),
  tool_call_id: z.string().nullish(),
});

const subjectSchema = z.union([z.string().trim().min(1), z.number().transform(String)]).nullish();

interface TranscriptStep {
  /** The user's messages since the previous step. */
  userMessages: string[];
  text: string;
  calls: { name: string; arguments: string; providerId: string; result?: string }[];
}

export const transcriptSchema = z
  .object({
    messages: z.array(messageSchema).min(1),
    subject: subjectSchema,
    /** OpenAI's name for the subject. */
    user: subjectSchema,
    tools: z
      .array(
        z.object({
          function: z.object({
            name: toolName,
            description: z.string().default(""),
            parameters: jsonObject.default({ type: "object" }),
          }),
        }),
      )
      .nullish(),
  })
  .transform(({ messages, subject, user, tools }, context) => {
    const system: string[] = [];
    const steps: TranscriptStep[] = [];
    let userMessages: string[] = [];
    for (const [index, message] of messages.entries()) {
      const { role, content, tool_calls: asked, function_call: legacy, tool_call_id: id } = message;
      const last = steps.at(-1);
      if (role === "assistant") {
        const calls = (asked ?? (legacy ? [{ id: "", function: legacy }] : [])).map((call) => ({
          ...call.function,
          providerId: call.id ?? "",
        }));
        // Two replies with nothing between them are one step.
        if (last?.calls.length === 0 && userMessages.length === 0)
          Object.assign(last, { text: [last.text, content].filter(Boolean).join("\n\n"), calls });
        else steps.push({ userMessages, text: content, calls });
        userMessages = [];
      } else if (role === "tool" || role === "function") {
        // Transcripts reuse call ids, so an id is matched only within its step.
        const open = last?.calls.filter(({ result }) => result === undefined) ?? [];
        const call =
          open.find(({ providerId }) => providerId === id) ?? (id && open[0]?.providerId ? undefined : open[0]);
        if (call) call.result = content;
        else
          context.addIssue({
            code: "custom",
            path: ["messages", index],
            message: "this result answers no call of the reply before it",
          });
      } else if (role === "user") userMessages.push(content.trim() === "" ? "(empty)" : content);
      // A system message that comes after the conversation has begun is imported as a user's.
      else (last || userMessages.length > 0 ? userMessages : system).push(content);
    }
    if (steps.length === 0)
      context.addIssue({ code: "custom", path: ["messages"], message: "there is no reply of the assistant" });
    return {
      system: system.join("\n\n"),
      steps,
      trailing: userMessages,
      subject: subject ?? user ?? null,
      tools: (tools ?? []).map((tool) => tool.function),
    };
  });
export type Transcript = z.output<typeof transcriptSchema>;
