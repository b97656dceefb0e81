import "reflect-metadata";
import { type GraphQLSchema, lexicographicSortSchema, printSchema } from "graphql";
import { buildSchemaSync } from "type-graphql";
import { AdminResolver } from "./admin/resolver.ts";
import { ErasureResolver } from "./audit/erasure.ts";
import { AuditSearch } from "./audit/search.ts";
import { VerificationResolver } from "./audit/verification.ts";
import { WhyResolver } from "./audit/why.ts";
import { enforceAllowance } from "./core/allowance.ts";
import { enforceInputLimits } from "./core/input-limits.ts";
import { enforcePermissions } from "./core/permissions.ts";
import { DamageResolver } from "./damage/resolver.ts";
import { EvaluationResolver } from "./evaluation/resolver.ts";
import { EventResolver } from "./events/resolver.ts";
import { FollowUpResolver } from "./follow-ups/resolver.ts";
import { ComparisonResolver, StepPairFields } from "./forks/comparison.ts";
import { ForkResolver } from "./forks/forks.ts";
import { StatisticsResolver } from "./forks/statistics.ts";
import { StepFields, TaskStepFields } from "./forks/steps.ts";
import { MemoryResolver } from "./memory/resolver.ts";
import { NotificationResolver } from "./notifications/resolver.ts";
import { SpendResolver } from "./spend/resolver.ts";
import { CompensationFields, TaskCompensationFields } from "./tasks/compensation.ts";
import { MessageFields, TaskFields } from "./tasks/fields.ts";
import { TaskMutations } from "./tasks/mutations.ts";
import { TaskQueries } from "./tasks/queries.ts";
import { StageRunFields, TaskStageFields } from "./tasks/stages.ts";
import { TaskSubscriptions } from "./tasks/subscriptions.ts";
import { WorkingStateFields } from "./tasks/working-state.ts";
import { ApprovalFields, ToolCallFields } from "./tool-calls/fields.ts";
import { ToolCallOperations } from "./tool-calls/operations.ts";
import { TriggerResolver } from "./triggers/resolver.ts";
import { FileFields, TaskWorkspaceFields, WorkspaceFields } from "./workspaces/fields.ts";

let built: GraphQLSchema | undefined;

/** Resolvers get all that they need from the context, so one schema serves every server in the process. */
export function apiSchema(): GraphQLSchema {
  if (built) return built;
  built = buildSchemaSync({
    resolvers: [
      TaskQueries,
      TaskMutations,
      TaskSubscriptions,
      TaskFields,
      MessageFields,
      WorkingStateFields,
      TaskStageFields,
      StageRunFields,
      TaskCompensationFields,
      CompensationFields,
      TaskWorkspaceFields,
      WorkspaceFields,
      FileFields,
      ToolCallOperations,
      ToolCallFields,
      ApprovalFields,
      EventResolver,
      AdminResolver,
      DamageResolver,
      ForkResolver,
      ComparisonResolver,
      StepPairFields,
      TaskStepFields,
      StepFields,
      StatisticsResolver,
      EvaluationResolver,
      AuditSearch,
      WhyResolver,
      VerificationResolver,
      ErasureResolver,
      MemoryResolver,
      TriggerResolver,
      FollowUpResolver,
      NotificationResolver,
      SpendResolver,
    ],
    // type-graphql insists on one, though each subscription here has its own source: a cursor on the log.
    pubSub: { publish: noTopics, subscribe: noTopics },
  });
  // Each wraps those before it, so a caller's role is checked before its input, and both refusals are logged.
  enforceInputLimits(built);
  enforcePermissions(built);
  enforceAllowance(built);
  return built;
}

export function schemaText(): string {
  const notice = "# Generated from src/api by `npm run schema`. docs/reference/api.md explains errors and limits.";
  return `${notice}\n\n${printSchema(lexicographicSortSchema(apiSchema()))}\n`;
}

function noTopics(): never {
  throw new Error("Subscriptions follow the log, not topics.");
}
