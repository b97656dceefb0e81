import type { Price } from "../../agent/definition.ts";
import type { Reply, ReplyUsage } from "./events.ts";

/** What a provider said of a reply. Zero and missing both mean that it did not say. */
export interface ReportedUsage {
  inputTokens: number;
  outputTokens: number;
  cachedTokens: number;
  costUsd: number | null;
}

const BYTES_PER_TOKEN = 4;

function estimateTokens(bytes: number): number {
  return Math.ceil(bytes / BYTES_PER_TOKEN);
}

export function settleUsage(
  reported: ReportedUsage,
  exchange: { requestBytes: number; reply: Reply },
  price: Price | null,
): ReplyUsage {
  const estimated = reported.inputTokens === 0 && reported.outputTokens === 0;
  const tokens = estimated
    ? {
        inputTokens: estimateTokens(exchange.requestBytes),
        outputTokens: estimateTokens(Buffer.byteLength(JSON.stringify(exchange.reply))),
        cachedTokens: 0,
      }
    : reported;
  return { ...tokens, costUsd: reported.costUsd ?? (price && costOf(tokens, price)), estimated };
}

function costOf({ inputTokens, outputTokens, cachedTokens }: Omit<ReportedUsage, "costUsd">, price: Price): number {
  const input = (inputTokens - cachedTokens) * price.input + cachedTokens * (price.cachedInput ?? price.input);
  return (input + outputTokens * price.output) / 1_000_000;
}
