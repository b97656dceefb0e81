import { z } from "zod";
import { jsonObject } from "../core/json.ts";
import { counted } from "../core/text.ts";

/** The effects, from the mildest to the strictest. */
export const EFFECTS = ["read", "idempotent", "irreversible"] as const;
export const effectSchema = z.enum(EFFECTS);
export type Effect = z.infer<typeof effectSchema>;

export const approvalRuleSchema = z.object({
  approvers: z.int().min(0),
  excludeStarter: z.boolean(),
  expiresInMs: z.int().nullable(),
  /** Set if the task's subject must confirm the call, besides any approvers. */
  bySubject: z.literal(true).optional(),
});
export type ApprovalRule = z.infer<typeof approvalRuleSchema>;

export const ONE_APPROVER: ApprovalRule = { approvers: 1, excludeStarter: false, expiresInMs: null };

export function stricterEffect(a: Effect, b: Effect): Effect {
  return EFFECTS.indexOf(a) > EFFECTS.indexOf(b) ? a : b;
}

/** A rule that asks at least as much as each of the two. Null means that no approval is needed. */
export function stricterRule(a: ApprovalRule | null, b: ApprovalRule | null): ApprovalRule | null {
  if (!a || !b) return a ?? b;
  const expiries = [a.expiresInMs, b.expiresInMs].filter((ms) => ms !== null);
  return {
    approvers: Math.max(a.approvers, b.approvers),
    excludeStarter: a.excludeStarter || b.excludeStarter,
    expiresInMs: expiries.length > 0 ? Math.min(...expiries) : null,
    ...((a.bySubject || b.bySubject) && { bySubject: true }),
  };
}

/** The same rule, with an approver in the place of the subject. */
export function withoutSubject(rule: ApprovalRule | null): ApprovalRule | null {
  if (!rule?.bySubject) return rule;
  const { bySubject, ...rest } = rule;
  return { ...rest, approvers: Math.max(1, rule.approvers) };
}

/** How many people must agree. */
export const votesNeeded = (rule: ApprovalRule | null): number => (rule?.approvers ?? 0) + (rule?.bySubject ? 1 : 0);

export const toolSpecSchema = z.object({
  name: z.string(),
  /** What a call can change: only its task's own state, its workspace, or anything. */
  reach: z.enum(["task", "workspace", "world"]),
  description: z.string(),
  parameters: jsonObject,
  effect: effectSchema,
  approval: approvalRuleSchema.nullable(),
  /** A digest of the function's source, when a function decides on approval. */
  approvalCode: z.string().nullable(),
  auditFields: z.array(z.string()),
  /**
   * Set for a tool that a server has listed for one task, and that the deployment does not know. It has the server's own
   * name for the tool, and the server's schema if `parameters` is a simpler form of it.
   */
  origin: z.object({ server: z.string(), name: z.string(), input: jsonObject.optional() }).optional(),
});

export type ToolSpec = z.infer<typeof toolSpecSchema>;

/** A name that ends in `*` stands for every tool whose name begins like it. */
export function isNamedBy(names: readonly string[], tool: string): boolean {
  return names.some((name) => name === tool || (name.endsWith("*") && tool.startsWith(name.slice(0, -1))));
}

export const FORK_TOOLS = ["RECORDED", "SIMULATED", "LIVE"] as const;

export type ForkTools = (typeof FORK_TOOLS)[number];

export function approvalsAsked({ approvers, bySubject }: ApprovalRule): string {
  const asked = [bySubject && "the user's confirmation", approvers > 0 && counted(approvers, "approval")];
  return asked.filter(Boolean).join(" and ");
}
