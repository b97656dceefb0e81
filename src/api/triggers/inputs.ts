import { InputType, Int } from "type-graphql";
import { z } from "zod";
import { parseInput } from "../../domain/core/errors.ts";
import type { TriggerDefinition } from "../../domain/triggers/commands.ts";
import { definitionOf, triggerFields } from "../../domain/triggers/settings.ts";
import type { Limits } from "../../runtime/core/limits.ts";
import { NonNull, Nullable } from "../core/decorators.ts";
import { jsonArgument } from "../core/limits.ts";
import { JsonScalar } from "../core/scalars.ts";
import { TenantField } from "../core/tenancy.ts";
import { PriorityEnum, TaskStatusEnum } from "../tasks/enums.ts";

@InputType({ description: "Which tasks fire a trigger when they end." })
class AfterInput {
  @Nullable(() => String, "The agent whose tasks count. Default: any agent.") agent?: string;
  @Nullable(() => [TaskStatusEnum], "The final statuses that count. Default: COMPLETED.") status?: string[];
}

@InputType({ description: "When deliveries of low and normal priority share a run." })
class BatchInput {
  @Nullable(() => Int, "A run starts once this many deliveries wait. Default: 100.") count?: number;
  @Nullable(() => String, "A run also starts once the first has waited this long. Default: `10m`.") window?: string;
}

@InputType({ description: "A trigger with one of `cron`, `every`, `at` and `after`. The fields are as in the config." })
export class CreateTriggerInput {
  @TenantField() tenant?: string | null;
  @NonNull(() => String, "The trigger's name: 1 to 64 letters, digits, _ or -.") name!: string;
  @NonNull(() => String, "An agent's name in the config.") agent!: string;
  @Nullable(() => String, "What each run is to do. An agent needs this or `input`.") goal?: string;
  @Nullable(() => JsonScalar, "The input of each run. By default a workflow gets what the trigger was given.")
  input?: unknown;
  @Nullable(() => String, "The end user that its runs are about.") subject?: string;
  @Nullable(() => JsonScalar, "Trusted values for tools and approval rules.") context?: unknown;
  @Nullable(() => PriorityEnum, "The priority of its runs. Default: NORMAL.") priority?: string;
  @Nullable(() => String, "A cron expression, such as `0 9 * * MON` or `@daily`.") cron?: string;
  @Nullable(() => String, "An interval, such as `90s` or `2 days`.") every?: string;
  @Nullable(() => String, "One time, such as `2031-01-31 09:00`.") at?: string;
  @Nullable(() => AfterInput, "Makes the trigger fire when another task ends.") after?: AfterInput;
  @Nullable(() => String, "The schedule's time zone, such as `Asia/Shanghai`. Default: `UTC`.") timeZone?: string;
  @Nullable(() => String, "When the trigger may fire, such as `mon-fri 09:00-18:00`.") activeHours?: string;
  @Nullable(() => String, "How to catch up on missed runs: `once`, `skip` or `all`. Default: `once`.") missed?: string;
  @Nullable(() => String, "How late a run may be and still be on time. Default: `1m`.") grace?: string;
  @Nullable(() => String, "What to do if the last run is still open: `skip`, `wait` or `allow`. Default: `skip`.")
  overlap?: string;
  @Nullable(() => String, "How long a run without progress blocks the next. Default: `1h`.") stalledAfter?: string;
  @Nullable(() => String, "The least time between two runs.") minGap?: string;
  @Nullable(() => BatchInput, "Gathers several deliveries into one run.") batch?: BatchInput;
  @Nullable(() => Int, "The most deliveries and runs that may wait. Default: 10,000.") backlog?: number;
  @Nullable(() => Int, "The trigger pauses after this many failures in a row. Default: 5.") maxFailures?: number;
  @Nullable(() => Boolean, "Whether a run is shown the last one's result and state.") continuity?: boolean;
  @Nullable(() => Boolean, "Whether to replace another trigger of that name.") replace?: boolean;
}

export function definitionIn(
  { name, replace, tenant, context, ...fields }: CreateTriggerInput,
  limits: Limits,
): TriggerDefinition {
  const given = JSON.parse(JSON.stringify(fields, (_key, value) => value ?? undefined));
  const parsed = parseInput(z.object(triggerFields), { ...given, context: jsonArgument("context", context, limits) });
  return definitionOf(parsed);
}
