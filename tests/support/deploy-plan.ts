import { resolveConfig } from "../../src/infra/config-file/resolve.ts";
import { outlineOf } from "../../src/runtime/deploys/outline.ts";
import { planDeploy } from "../../src/runtime/deploys/plan.ts";
import { configWith } from "./config.ts";

/** The plan for deploying a config to an in-memory runtime. */
export function planOn({ app: { core }, stores, clock }, parts, more = {}) {
  const { deployment: next } = resolveConfig(configWith(parts), "The next config", {});
  const request = { running: outlineOf(core.deployment()), next, taskIds: [...stores.taskIds], ...more };
  return clock.run(planDeploy(core, request));
}
