import type { Finish } from "../../domain/agent/events.ts";

const FINISHES: [Finish, RegExp][] = [
  [
    "stop",
    /^(stop(ped|_sequence|_word|_token)?|(tool|function)_?(calls?|use)|(eos|eot)(_token)?|end(_of)?(_turn|_text)?|completed?|finish(ed)?|done|normal|success)$/,
  ],
  ["length", /^((model_|max_|context_)?length|max_(output_|new_)?tokens|token_limit|(model_)?context_\w+_exceeded)$/],
  [
    "refusal",
    /^(content_filter(ed)?|refusal|(image_)?safety|recitation|blocklist|prohibited_content|spii|sensitive|guardrail_intervened)$/,
  ],
];

/**
 * Returns undefined if the reply was aborted. Providers have few reasons for success and many for failure, so an
 * unknown reason is a failure. Some providers add details after a colon.
 */
export function finishOf(reason: string): Finish | undefined {
  const [word = ""] = reason.toLowerCase().replaceAll("-", "_").split(":");
  return FINISHES.find(([, pattern]) => pattern.test(word))?.[0];
}

/** A gateway may report `stop`, and give the provider's own reason beside it. */
export function isAbort(nativeReason: string): boolean {
  return /malformed|unexpected|error|abort|insufficient|fail/i.test(nativeReason);
}
