import { z } from "zod";
import { type ApprovalRule, EFFECTS, type Effect } from "../../domain/agent/tool-rules.ts";
import { isJsonObject, type JsonObject } from "../../domain/json.ts";
import type { Reconciliation, TaskContext, ToolContext } from "../../runtime/tools/contract.ts";
import { code, duration, section, timeout } from "./fields.ts";

const ruleSchema = section({
  approvers: z.int().min(1).default(1),
  excludeStarter: z.boolean().default(false),
  expiresIn: duration.optional(),
}).transform(({ expiresIn, ...rule }): ApprovalRule => ({ ...rule, expiresInMs: expiresIn ?? null }));

/** `true` asks for one approver. */
export type Approval = boolean | z.input<typeof ruleSchema>;

/** Strict, so that a function that forgets to return never passes for "no approval needed". */
export const approvalSchema = z.preprocess(
  (value) => (value === true ? {} : value === false ? null : value),
  ruleSchema.nullable(),
);

export interface ToolConfig<Input = never> {
  description: string;
  /** A zod object schema or a JSON Schema. Without one, the tool takes no arguments. */
  input?: z.ZodType<Input> | Record<string, unknown>;
  /** Default: "irreversible". */
  effect?: Effect;
  approval?: Approval | ((input: Input, context: TaskContext) => Approval | Promise<Approval>);
  /** Default: "5m". */
  timeout?: string;
  /** Further attempts after a throw or a timeout, for read and idempotent tools. Default: 2. */
  retries?: number;
  /** Arguments that are indexed, and kept readable when the rest is sealed or erased. */
  auditFields?: string[];
  /** Returns a string, or JSON. */
  run(input: Input, context: ToolContext): unknown;
  /** Says whether a call in doubt took effect. */
  reconcile?(input: Input, context: ToolContext): Reconciliation | Promise<Reconciliation>;
}

type ApprovalFunction = (input: unknown, context: TaskContext) => unknown;

const approvalSetting = z.unknown().transform((value, context): ApprovalFunction | ApprovalRule | null => {
  if (typeof value === "function") return value as ApprovalFunction;
  const parsed = approvalSchema.safeParse(value);
  for (const { path, message } of parsed.error?.issues ?? []) context.addIssue({ code: "custom", path, message });
  return parsed.data ?? null;
});

export const toolSchema = section({
  description: z.string(),
  input: z
    .custom<z.ZodType | JsonObject>(isJsonObject, "expected a zod schema or a JSON Schema")
    .default({ type: "object", properties: {} }),
  effect: z.enum(EFFECTS).default("irreversible"),
  approval: approvalSetting.prefault(false),
  timeout: timeout.prefault("5m"),
  retries: z.int().min(0).default(2),
  auditFields: z.array(z.string()).max(8).default([]),
  run: code<ToolConfig<unknown>["run"]>(),
  reconcile: code<NonNullable<ToolConfig<unknown>["reconcile"]>>().optional(),
});
export type ToolSettings = z.output<typeof toolSchema>;
