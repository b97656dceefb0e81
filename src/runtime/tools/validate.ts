import { messageOf } from "../../domain/core/errors.ts";
import {
  copyOf,
  equalJson,
  inexactNumberProblem,
  isJsonObject,
  type Json,
  type JsonObject,
  nestsDeeperThan,
  sameJson,
} from "../../domain/core/json.ts";
import { type JsonLimits, sizeProblem } from "../../domain/core/json-size.ts";
import { truncate } from "../../domain/core/text.ts";
import { auditValue } from "../../domain/redaction/audit-values.ts";
import type { Refusal } from "../../domain/task/call-attempts.ts";
import type { Verdict, WrittenCall } from "../../domain/task/call-events.ts";
import { inputAsJson, withDefaultsFrom } from "../../domain/task/call-input.ts";
import { type EventAt, rawArgumentsOf, writtenCall } from "../../domain/task/call-payloads.ts";
import type { Call } from "../../domain/task/calls.ts";
import { ONE_APPROVER, stricterEffect, stricterRule, type ToolSpec } from "../../domain/task/tool-rules.ts";
import { underDeadline } from "../core/deadline.ts";
import type { Log } from "../log/log.ts";
import type { TaskContext } from "./contract.ts";
import type { DeployedTool } from "./deployment.ts";

export interface ValidatedCall {
  tool: DeployedTool;
  /** The arguments as the tool's schema parsed them. */
  input: unknown;
  /** The input as the log would hold it, and whether the log holds it already. */
  shown: Json;
  isLogged: boolean;
  verdict: Verdict;
}

interface ValidationOptions {
  /** The tool as it is in the task's agent version. */
  pinned: ToolSpec | undefined;
  tool: DeployedTool | undefined;
  context: TaskContext;
  jsonDepth: number;
  log: Pick<Log, "redacted" | "clock">;
  /** The input that the call was last assessed with, if it is not the arguments themselves. */
  logged?: Json;
}

const VALIDATION_TIMEOUT_MS = 10_000;
/** Validates a call's arguments and applies its tool's rules: the pinned ones or the deployed, whichever are stricter. */
export async function validateCall(
  name: string,
  args: Json,
  options: ValidationOptions,
): Promise<ValidatedCall | Refusal> {
  const { pinned, tool } = options;
  if (!pinned || !tool) return { rejected: "tool", message: `The tool ${name} is not deployed.` };
  if (!isJsonObject(args)) return { rejected: "arguments", message: "The arguments must be a JSON object." };
  if (nestsDeeperThan(args, options.jsonDepth)) {
    return { rejected: "arguments", message: `The arguments nest deeper than ${options.jsonDepth} levels.` };
  }
  try {
    return await underDeadline(options.log.clock, VALIDATION_TIMEOUT_MS, undefined, () =>
      applyRules(pinned, tool, args, options),
    );
  } catch (error) {
    return { rejected: "rule", message: `The call was not run, because checking it failed: ${messageOf(error)}` };
  }
}

async function applyRules(
  pinned: ToolSpec,
  tool: DeployedTool,
  args: JsonObject,
  { context, log, logged = args }: ValidationOptions,
) {
  const asLogged = (input: unknown) =>
    log.redacted({ type: "ToolCallAssessed", content: { input: inputAsJson(input) } }).content.input;
  const isLogged = (input: unknown) => equalJson(inputAsJson(input), logged) || sameJson(asLogged(input), logged);
  let checked = await tool.validate(copyOf(args));
  if ("input" in checked && logged !== args && !isLogged(checked.input)) {
    const asBefore = await tool.validate(structuredClone(withDefaultsFrom(args, logged)));
    if ("input" in asBefore && isLogged(asBefore.input)) checked = asBefore;
  }
  if ("problem" in checked) {
    return { rejected: "arguments", message: `Invalid arguments: ${checked.problem}` } satisfies Refusal;
  }
  // A schema that coerces can round the digits of a string.
  const rounded = inexactNumberProblem(JSON.stringify(inputAsJson(checked.input)));
  if (rounded && !inexactNumberProblem(JSON.stringify(args))) {
    const message =
      "The call was not run, because the tool's schema turns an argument into a number too large to be kept exact.";
    return { rejected: "arguments", message } satisfies Refusal;
  }
  // The approval function that the task began with cannot be run any more, so a person must approve instead.
  const codeReplaced = pinned.approvalCode !== null && pinned.approvalCode !== tool.spec.approvalCode;
  // The approval function may mutate its input, so the input is compared with the log only afterwards.
  const approval = await tool.approval(checked.input, context);
  const same = isLogged(checked.input);
  const shown = same ? logged : asLogged(checked.input);
  const verdict: Verdict = {
    effect: stricterEffect(pinned.effect, tool.spec.effect),
    approval: stricterRule(codeReplaced ? ONE_APPROVER : pinned.approval, approval),
    reconcilable: tool.reconcile !== undefined,
    auditFields: auditValues(pinned.auditFields, audited(tool.spec, args, shown)),
  };
  return { tool, input: checked.input, shown, isLogged: same, verdict };
}

/** The values that the tool gets. An argument that a transform has renamed is still known by its own name. */
function audited({ parameters: { properties } }: ToolSpec, args: JsonObject, input: Json): JsonObject {
  const declared = Object.entries(args).filter(([key]) => isJsonObject(properties) && Object.hasOwn(properties, key));
  return { ...Object.fromEntries(declared), ...(isJsonObject(input) && input) };
}

function auditValues(fields: string[], args: JsonObject): JsonObject | null {
  if (fields.length === 0) return null;
  return Object.fromEntries(
    fields.filter((field) => Object.hasOwn(args, field)).map((field) => [field, auditValue(args[field] ?? null)]),
  );
}

export function noSuchTool(written: WrittenCall | undefined, offered: readonly ToolSpec[]): Refusal {
  const names = offered.map(({ name }) => name).join(", ") || "none";
  return {
    rejected: "tool",
    message: `There is no tool "${truncate(written?.name ?? "", 100)}". The tools are: ${names}.`,
  };
}

/** A call's arguments as they were written or edited, unless they cannot be read exactly. */
export function readArguments(call: Call, eventAt: EventAt, limits: JsonLimits): { args: Json } | Refusal {
  const refusal = (message: string): Refusal => ({ rejected: "arguments", message });
  // An edit was checked when it was made, and an undo has the arguments that ran.
  const written = call.editRevision === null ? writtenCall(call, eventAt)?.arguments : undefined;
  const tooLarge = written && sizeProblem(written, limits);
  if (tooLarge) return refusal(`The call was not run. ${tooLarge}`);
  const args = rawArgumentsOf(call, eventAt);
  if (args === undefined)
    return refusal(
      `The arguments were not valid JSON, so the call was not run. They were: ${truncate(written ?? "", 1000)}`,
    );
  const inexact = written && inexactNumberProblem(written);
  return inexact ? refusal(`The call was not run. ${inexact}`) : { args };
}
