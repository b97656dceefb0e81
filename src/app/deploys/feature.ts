import { UpgradeResolver } from "../../api/deploys/upgrades.ts";
import { Upgrades } from "../../runtime/deploys/upgrades.ts";
import type { AppFeature } from "../core/feature.ts";

export const deploysApp: AppFeature = {
  resolvers: [UpgradeResolver],
  bind: (scoped) => ({ services: { upgrades: new Upgrades(scoped) } }),
};
