import { z } from "zod";
import { messageOf } from "../../domain/core/errors.ts";
import { asObject, isJsonObject } from "../../domain/core/json.ts";
import { asText } from "../../domain/core/text.ts";
import type { TaskContext, ToolContext } from "../../runtime/tools/contract.ts";
import { ToolError } from "../../runtime/tools/contract.ts";
import { file, textWithFiles } from "../../runtime/tools/files.ts";
import type { ApprovalConfig, ToolConfig } from "./schema.ts";

/** What the AI SDK's `tool()` gives, with any of Perdure's own settings spread beside it. */
export interface SdkToolConfig extends Pick<ToolConfig, "effect" | "timeout" | "retries" | "auditFields"> {
  inputSchema: object;
  run?: undefined;
  approval?: ApprovalConfig;
}

interface SdkTool {
  type?: string;
  title?: string;
  description?: string;
  inputSchema: unknown;
  execute?(input: unknown, options: object): unknown;
  needsApproval?: boolean | ((input: unknown, options: object) => unknown);
  toModelOutput?(call: { toolCallId: string; input: unknown; output: unknown }): unknown;
}

interface SdkSchema {
  jsonSchema: unknown;
  validate?(value: unknown): PromiseLike<{ success: boolean; value?: unknown; error?: unknown }>;
}

/** Any other key is one of Perdure's settings, or a mistake that the config's schema names. */
const SDK_KEYS = [
  ...["type", "id", "args", "title", "description", "metadata", "providerOptions", "strict", "supportsDeferredResults"],
  ...["inputSchema", "inputExamples", "outputSchema", "contextSchema", "execute", "needsApproval", "toModelOutput"],
  ...["onInputStart", "onInputDelta", "onInputAvailable"],
];

/** Turns a tool of the AI SDK into one of the config. Any other value is left as it is. */
export function fromSdkTool(given: unknown, context: z.RefinementCtx): unknown {
  if (!isJsonObject(given) || !("inputSchema" in given) || "run" in given || "http" in given) return given;
  const tool = given as unknown as SdkTool;
  const { execute, needsApproval } = tool;
  const problem = (message: string) => context.addIssue({ code: "custom", message });
  if (tool.type === "provider")
    problem("a provider's own tool cannot be used, since its calls could not be logged before they run");
  else if (!execute) problem("a tool of the AI SDK needs its execute function");
  const { input, validate } = schemaOf(tool.inputSchema);
  if (input === undefined)
    problem("its inputSchema must be a zod 4 schema, or be wrapped in the AI SDK's zodSchema() or jsonSchema()");

  const ask = (args: unknown, task: TaskContext) =>
    typeof needsApproval === "function" && needsApproval(args, optionsFor(task));
  // A task notices that an approval function has changed by its text.
  ask.toString = () => String(needsApproval);
  return {
    description: tool.description ?? tool.title ?? "",
    input,
    approval: typeof needsApproval === "function" ? ask : needsApproval,
    async run(args: unknown, call: ToolContext) {
      const checked = await validate?.(args);
      if (checked && !checked.success) throw new ToolError(`Invalid arguments: ${messageOf(checked.error)}`);
      const [value, toolCallId] = [checked ? checked.value : args, call.idempotencyKey];
      const output = await lastOf(
        execute?.call(tool, value, {
          ...optionsFor(call),
          toolCallId,
          abortSignal: call.signal,
          credential: call.credential,
        }),
      );
      return tool.toModelOutput ? resultOf(await tool.toModelOutput({ toolCallId, input: value, output })) : output;
    },
    ...Object.fromEntries(
      Object.entries(given).filter(([key, value]) => !SDK_KEYS.includes(key) && value !== undefined),
    ),
  };
}

const optionsFor = ({ context }: TaskContext) => ({
  toolCallId: "",
  messages: [],
  experimental_context: context,
  context,
});

/** The SDK takes a zod schema, a schema of its own, a function that gives one, or a Standard Schema. */
function schemaOf(given: unknown): { input?: unknown } & Pick<SdkSchema, "validate"> {
  const schema = Object(typeof given === "function" && !("~standard" in given) ? given() : given);
  if ("_zod" in schema) return { input: schema };
  if ("jsonSchema" in schema)
    return { input: schema.jsonSchema?.then ? undefined : schema.jsonSchema, validate: schema.validate };
  const standard = schema["~standard"];
  return {
    input: standard?.jsonSchema?.input({ target: "draft-2020-12" }),
    async validate(value) {
      const { issues, ...result } = await standard.validate(value);
      return { success: !issues, ...result, error: issues?.[0] };
    },
  };
}

/** A tool may yield its progress, and the last that it yields is its result. */
async function lastOf(output: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(output))) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>);
  return last;
}

const contentSchema = z.array(
  z.object({
    text: z.string().optional(),
    url: z.coerce.string().optional(),
    data: z
      .union([z.string(), z.object({ data: z.string() }).transform(({ data }) => data)])
      .optional()
      .catch(undefined),
    mediaType: z.string().optional(),
    filename: z.string().optional(),
  }),
);

function resultOf(output: unknown): unknown {
  const { type, value, reason } = asObject(output);
  if (type === "error-text" || type === "error-json" || type === "execution-denied")
    throw new ToolError(asText(value ?? reason ?? "The call was denied."));
  if (type !== "content") return value;
  const parts = contentSchema.parse(value);
  const files = parts.flatMap(({ data, mediaType: type, filename: name }) =>
    data === undefined ? [] : file(Buffer.from(data, "base64"), { type, name }),
  );
  return textWithFiles(parts.flatMap(({ text, url }) => text ?? url ?? []).join("\n"), files);
}
