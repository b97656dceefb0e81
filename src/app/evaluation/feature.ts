import { EvaluationResolver } from "../../api/evaluation/resolver.ts";
import type { AppFeature } from "../core/feature.ts";

export const evaluationApp: AppFeature = {
  resolvers: [EvaluationResolver],
};
