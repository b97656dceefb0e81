import { z } from "zod";
import { duration } from "../../domain/core/time.ts";
import { LEVELS } from "../../domain/credentials/credential.ts";
import { type ApprovalRule, EFFECTS, type Effect } from "../../domain/task/tool-rules.ts";
import type { CompensationContext, Reconciliation, TaskContext, ToolContext } from "../../runtime/tools/contract.ts";
import { anySchema, code, functionOr, httpUrl, secret, section, timeout } from "../core/config-fields.ts";
import {
  credentialsIn,
  fixedIn,
  headersOrRefs as headers,
  type ValuesOrRefs,
  variablesOrRefs,
} from "../core/credential-refs.ts";
import { secretHeaders } from "../core/secrets.ts";
import { hostRule } from "../http/hosts.ts";

const ruleSchema = section({
  by: z.literal("subject").optional(),
  approvers: z.int().min(1).optional(),
  excludeStarter: z.boolean().default(false),
  expiresIn: duration.optional(),
}).transform(
  ({ by, approvers = by ? 0 : 1, excludeStarter, expiresIn }): ApprovalRule => ({
    approvers,
    excludeStarter,
    expiresInMs: expiresIn ?? null,
    ...(by && { bySubject: true }),
  }),
);

/** `true` asks for one approver. */
export type ApprovalConfig = boolean | z.input<typeof ruleSchema>;

/** This refuses undefined, so that a function which forgets to return never means "no approval needed". */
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
  approval?: ApprovalConfig | ((input: Input, context: TaskContext) => ApprovalConfig | Promise<ApprovalConfig>);
  /** Default: "5m". */
  timeout?: string;
  /** Further attempts after a throw or a timeout, for read and idempotent tools. Default: 2. */
  retries?: number;
  /** Arguments that are indexed, and that stay readable when the rest is encrypted or erased. */
  auditFields?: string[];
  /** Returns a string, or JSON. */
  run(input: Input, context: ToolContext): unknown;
  /** Says whether a call in doubt took effect. */
  reconcile?(input: Input, context: ToolContext): Reconciliation | Promise<Reconciliation>;
  /** Undoes a call that succeeded. It has the tool's effect, approval rule and timeout. */
  compensate?(input: Input, context: CompensationContext): unknown;
}

type ApprovalFunction = (input: unknown, context: TaskContext) => unknown;

const approvalSetting = functionOr<ApprovalFunction, typeof approvalSchema>(approvalSchema);

/** What the config may set for a tool that something else defines. */
const overridesSchema = section({
  effect: z.enum(EFFECTS).optional(),
  approval: approvalSetting.optional(),
  timeout: timeout.optional(),
  retries: z.int().min(0).optional(),
  auditFields: z.array(z.string()).max(8).optional(),
});

export type ToolOverrides = z.output<typeof overridesSchema>;

const endpointSchema = section({
  method: z
    .string()
    .toUpperCase()
    .pipe(z.enum(["GET", "POST", "PUT", "PATCH", "DELETE"]))
    .default("POST"),
  url: httpUrl,
  headers,
});

const hostSchema = z
  .preprocess(
    (value: string | { host: string; headers?: ValuesOrRefs }) => (typeof value === "string" ? { host: value } : value),
    section({ host: z.string(), headers }),
  )
  .transform(({ host, headers: own }, context) => {
    const rule = hostRule(host, own);
    if (!rule)
      context.addIssue({
        code: "custom",
        message: 'expected a host such as "docs.example", "*.example" or "http://localhost:8080"',
      });
    return { ...(rule ?? z.NEVER), host };
  });

const KINDS = ["run", "http", "fetch", "webhook", "builtin"] as const;

export const toolSchema = section({
  ...overridesSchema.shape,
  description: z.string().optional(),
  input: anySchema.optional(),
  run: code<ToolConfig<unknown>["run"]>().optional(),
  http: endpointSchema.optional(),
  fetch: section({ hosts: z.array(hostSchema).min(1) }).optional(),
  webhook: section({ url: httpUrl.optional(), headers, hosts: z.array(hostSchema).default([]) })
    .refine(
      ({ url: fixed, hosts }) => fixed !== undefined || hosts.length > 0,
      'give a "url", or the "hosts" that the model may post to',
    )
    .refine(
      ({ url: fixed, headers: own }) => fixed !== undefined || Object.keys(own).length === 0,
      'without a "url", put headers on their host',
    )
    .optional(),
  builtin: z.literal(true).optional(),
  reconcile: code<NonNullable<ToolConfig<unknown>["reconcile"]>>().optional(),
  compensate: functionOr<NonNullable<ToolConfig<unknown>["compensate"]>, typeof endpointSchema>(
    endpointSchema,
  ).optional(),
}).superRefine((tool, context) => {
  const problem = (message: string, ...path: string[]) => context.addIssue({ code: "custom", message, path });
  if (KINDS.filter((kind) => tool[kind]).length !== 1) problem(`give exactly one of: ${KINDS.join(", ")}`);
  const isOwn = tool.run || tool.http;
  if (isOwn && tool.description === undefined) problem("this is required", "description");
  if (!isOwn && tool.input) problem("only a tool with run or http has an input of its own", "input");
  for (const key of ["effect", "reconcile", "compensate"] as const) {
    if (tool.builtin && tool[key]) problem("a built-in tool keeps its own", key);
  }
});

export type ToolSettings = z.output<typeof toolSchema>;

const oauthSchema = section({
  per: z.enum(LEVELS).default("subject"),
  scope: z.string().optional(),
  clientId: z.string().min(1).optional(),
  clientSecret: secret.optional(),
});
export type OAuthSettings = z.output<typeof oauthSchema>;

export const mcpServerSchema = section({
  ...overridesSchema.omit({ auditFields: true }).shape,
  command: z.string().min(1).optional(),
  args: z.array(z.coerce.string()).default([]),
  env: variablesOrRefs,
  cwd: z.string().optional(),
  url: httpUrl.optional(),
  headers,
  oauth: z
    .preprocess(
      (value: boolean | z.input<typeof oauthSchema>) => (value === true ? {} : value === false ? null : value),
      oauthSchema.nullable(),
    )
    .optional(),
  toolsPerAccount: z.boolean().default(false),
  tools: z.record(z.string(), overridesSchema).default({}),
})
  .refine(({ command, url: address }) => !command !== !address, 'give either a "command" or a "url"')
  .refine(({ command, oauth }) => !(command && oauth), { path: ["oauth"], error: 'this is for a server at a "url"' });

export type McpAddress = z.output<typeof mcpServerSchema>;

/** A server may turn out to need OAuth, unless the config turns that off or gives it a key of another kind. */
export function oauthOf({ url, oauth, headers: own }: McpAddress): OAuthSettings | undefined {
  if (oauth !== undefined) return oauth ?? undefined;
  const hasKey = credentialsIn(own).length > 0 || secretHeaders(fixedIn(own)).length > 0;
  return url === undefined || hasKey ? undefined : { per: "subject" };
}

/** A tool that has no `run`. */
export type DeclaredTool = Omit<z.input<typeof toolSchema>, "run" | "approval" | "compensate"> &
  Pick<ToolConfig<Record<string, unknown>>, "approval"> & {
    compensate?: z.input<typeof endpointSchema> | ToolConfig<Record<string, unknown>>["compensate"];
  };
