import { Field, InputType, Int } from "type-graphql";
import { z } from "zod";
import { badInput, describeIssues } from "../../domain/core/errors.ts";
import type { TriggerDefinition } from "../../domain/triggers/commands.ts";
import { definitionOf, triggerFields } from "../../domain/triggers/settings.ts";
import type { Limits } from "../../runtime/core/limits.ts";
import { jsonArgument } from "../core/limits.ts";
import { JsonScalar, Optional } from "../core/scalars.ts";
import { PriorityEnum, TaskStatusEnum } from "../tasks/enums.ts";

@InputType({ description: "Which endings a trigger follows." })
class AfterInput {
  @Optional(() => String, "Default: any agent.") agent?: string;
  @Optional(() => [TaskStatusEnum], "Default: COMPLETED.") status?: string[];
}

@InputType({ description: "When deliveries of low and normal priority share a run." })
class BatchInput {
  @Optional(() => Int, "As soon as this many wait. Default: 100.") count?: number;
  @Optional(() => String, "Or when the first has waited this long. Default: `10m`.") window?: string;
}

@InputType({ description: "A trigger with one of `cron`, `every`, `at` and `after`. The fields are as in the config." })
export class CreateTriggerInput {
  @Field(() => String, { description: "1 to 64 letters, digits, _ or -." }) name!: string;
  @Field(() => String, { description: "An agent's name in the config." }) agent!: string;
  @Field(() => String, { description: "What each run is to do." }) goal!: string;
  @Optional(() => String, "The end user that its runs are about.") subject?: string;
  @Optional(() => JsonScalar, "Trusted values for tools and approval rules.") context?: unknown;
  @Optional(() => PriorityEnum, "Default: NORMAL.") priority?: string;
  @Optional(() => String, "Such as `0 9 * * MON` or `@daily`.") cron?: string;
  @Optional(() => String, "Such as `90s` or `2 days`.") every?: string;
  @Optional(() => String, "Such as `2031-01-31 09:00`.") at?: string;
  @Optional(() => AfterInput, "Fire when another task ends.") after?: AfterInput;
  @Optional(() => String, "Such as `Asia/Shanghai`. Default: `UTC`.") timeZone?: string;
  @Optional(() => String, "Such as `mon-fri 09:00-18:00`.") activeHours?: string;
  @Optional(() => String, "`once`, `skip` or `all`. Default: `once`.") missed?: string;
  @Optional(() => String, "How late a run may be and still be on time. Default: `1m`.") grace?: string;
  @Optional(() => String, "`skip`, `wait` or `allow`. Default: `skip`.") overlap?: string;
  @Optional(() => String, "When a run that gets nowhere stops blocking. Default: `1h`.") stalledAfter?: string;
  @Optional(() => String, "The least time between two runs.") minGap?: string;
  @Optional(() => BatchInput, "Gather deliveries into one run.") batch?: BatchInput;
  @Optional(() => Int, "The most deliveries and runs that may wait. Default: 10,000.") backlog?: number;
  @Optional(() => Int, "It pauses after this many failures in a row. Default: 5.") maxFailures?: number;
  @Optional(() => Boolean, "Whether a run is shown the last one's result and state.") continuity?: boolean;
  @Optional(() => Boolean, "Whether it may take the place of another of that name.") replace?: boolean;
}

export function definitionIn(
  { name, replace, context, ...fields }: CreateTriggerInput,
  limits: Limits,
): TriggerDefinition {
  const given = JSON.parse(JSON.stringify(fields, (_key, value) => value ?? undefined));
  const parsed = z.object(triggerFields).safeParse({ ...given, context: jsonArgument("context", context, limits) });
  if (!parsed.success) throw badInput(describeIssues(parsed.error).join("; "));
  return definitionOf(parsed.data);
}
