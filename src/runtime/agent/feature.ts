import { closeTask } from "../../domain/agent/conversation.ts";
import type { AgentDefinition } from "../../domain/agent/definition.ts";
import { giveUpOnAnswer } from "../../domain/agent/non-answers.ts";
import { finishTask } from "../../domain/agent/policy.ts";
import { stopStage, toolsOf } from "../../domain/agent/stages.ts";
import { needsOf } from "../../domain/task/needs.ts";
import { scheduledActions } from "../../domain/task/policy.ts";
import type { Task } from "../../domain/task/task.ts";
import type { WorkerFeature } from "../worker/feature.ts";
import { withAwaitedTools } from "./awaited-tools.ts";
import { missingFrom } from "./deployment.ts";
import { AgentHistory, historyOf } from "./history.ts";
import { type ModelCallDeps, planAbandonedBilling, planModelCall } from "./model-call.ts";
import { ModelSlot, type ModelSlots } from "./model-slots.ts";
import { pinnedToolOf, refuseIfSchemaChanged } from "./pinned-tools.ts";
import type { AgentReader } from "./reader.ts";
import { findRepeated } from "./repeats.ts";
import { planStage } from "./stages.ts";
import { planCheck } from "./verification.ts";
import type { AgentVersions } from "./versions.ts";

declare module "../tools/builtin.ts" {
  interface CallScope {
    agent: AgentDefinition;
    reader: AgentReader;
    versions: AgentVersions;
  }
}

declare module "../worker/feature.ts" {
  interface RunFeature {
    /** The revision at which the files that commands work on last changed. */
    filesChangedAt?(task: Task): number;
    /** Whether another task may have made calls on this task's behalf. */
    hasRelatives?(task: Task): boolean;
  }
}

type AgentDeps = ModelCallDeps & { reader: AgentReader; versions: AgentVersions; slots: ModelSlots };

/** Runs the model's loop. */
export function agentWorker(deps: AgentDeps): WorkerFeature {
  const { log, reader, versions, deployment, limits } = deps;
  return {
    missingFor: async (task) => missingFrom(await versions.get(task.agentVersion), deployment(), needsOf(task)),

    /** A task that began while an MCP server was away gets that server's tools. */
    async beforeClaim(task) {
      const whole = !task.lifecycle.ending && withAwaitedTools(await versions.get(task.agentVersion), deployment());
      if (!whole) return [];
      const data = { agentVersion: await versions.register(whole), caps: whole.budget.caps };
      return [{ type: "AgentVersionResolved", data, content: null }];
    },

    joinRun({ id }) {
      const slot = new ModelSlot(deps.slots);
      return {
        history: new AgentHistory(log, id, versions),
        handlers: {
          callModel: (unit, action) => planModelCall(unit, action, slot, deps),
          bookAbandoned: (unit, { unbilled }) => planAbandonedBilling(unit, unbilled),
          startStage: (unit) => planStage(unit, reader),
          stopStage: (unit) => unit.apply(stopStage()),
          check: (unit, action) => planCheck(unit, action, { log, deployment, limits }),
          giveUp: (unit) => unit.apply(giveUpOnAnswer()),
          finish: (unit) => unit.apply(finishTask()),
          closeIdle: (unit) => unit.apply(closeTask("idle")),
        },
        pinnedTools: (unit) => ({
          of: (call) => pinnedToolOf(unit, call, deployment()),
          offered: () => toolsOf(historyOf(unit).agent, unit.task),
        }),
        scope: (unit) => ({ agent: historyOf(unit).agent, reader, versions }),
        amendAttempt: refuseIfSchemaChanged,
        caution: async (unit, call, input) => ({ repeats: await findRepeated(unit, call, input, { reader, log }) }),
        afterCommit: (task, isWindingDown) => slot.releaseIfUnused(() => !isWindingDown && wantsModel(task)),
        close: () => slot.release(),
      };
    },
  };
}

const wantsModel = (task: Task) => scheduledActions(task).some(({ kind }) => kind === "callModel");
