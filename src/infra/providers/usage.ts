import type { ReportedUsage } from "../../domain/agent/usage.ts";
import type { Json, JsonObject } from "../../domain/core/json.ts";
import { asObject } from "../../domain/core/json.ts";

/** No single reply comes near these. A figure past them is a provider's bug, such as a counter that wrapped around. */
const TOKENS_MAX = 100_000_000;
const COST_MAX_USD = 10_000;

const numberIn = (value: Json | undefined): number => (typeof value === "number" ? value : 0);

/** What cannot be true counts as not reported, so that it is estimated and does not spend every budget and cap. */
export function usageOf(usage: JsonObject): ReportedUsage {
  const counts = [usage.prompt_tokens, usage.completion_tokens, usage.total_tokens].map(numberIn);
  const credible = counts.every((count) => count >= 0 && count <= TOKENS_MAX);
  const [inputTokens = 0, completion = 0, total = 0] = credible ? counts.map(Math.ceil) : [];
  const { cached_tokens: cached, cache_write_tokens: written } = asObject(usage.prompt_tokens_details);
  // Some providers leave reasoning out of `completion_tokens` and count it only in the total.
  const outputTokens = Math.max(completion, total - inputTokens);
  const cachedTokens = partOf(inputTokens, cached ?? usage.prompt_cache_hit_tokens);
  const cacheWriteTokens = partOf(inputTokens - cachedTokens, written ?? usage.cache_creation_input_tokens);
  const reasoningTokens = partOf(outputTokens, asObject(usage.completion_tokens_details).reasoning_tokens);
  return {
    ...{ inputTokens, outputTokens, cachedTokens },
    ...(cacheWriteTokens > 0 && { cacheWriteTokens }),
    ...(reasoningTokens > 0 && { reasoningTokens }),
    costUsd: costOf(usage),
  };
}

function partOf(whole: number, given: Json | undefined): number {
  const count = numberIn(given);
  return count > 0 && count <= TOKENS_MAX ? Math.min(Math.ceil(count), whole) : 0;
}

/**
 * The most tokens of the prompt that the provider can have read, or 0 if it does not say. Some count the cached ones
 * within `prompt_tokens` and some beside it, so they are added either way.
 */
export function readTokensOf(usage: JsonObject): number {
  const { inputTokens } = usageOf(usage);
  const cached = [usage, asObject(usage.prompt_tokens_details)]
    .flatMap((counts) => Object.entries(counts))
    .reduce((sum, [name, count]) => sum + (/cache/i.test(name) ? Math.max(numberIn(count), 0) : 0), 0);
  return inputTokens && inputTokens + cached;
}

/**
 * With the user's own key, a gateway's `cost` is only its fee, and the provider bills the rest. Otherwise the upstream
 * cost is a part of `cost`, and so is never the greater of the two.
 */
function costOf(usage: JsonObject): number | null {
  const charged = numberIn(usage.cost);
  const upstream = numberIn(asObject(usage.cost_details).upstream_inference_cost);
  const billedApart = typeof usage.is_byok === "boolean" ? usage.is_byok : upstream > charged;
  const cost = charged + (billedApart ? Math.max(upstream, 0) : 0);
  return cost > 0 && cost <= COST_MAX_USD ? cost : null;
}
