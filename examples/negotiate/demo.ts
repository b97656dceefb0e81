import type { Example } from "../local.ts";

const FLOOR = 62;

export default {
  agent: "negotiate",
  goal: "The internet plan costs 80 a month. Get it down to 60 at most.",
  config: "perdure.config.yaml",
  environment: (url) => ({ MERCHANT_URL: url }),
  routes: {
    "/offers": ({ price }) =>
      Number(price) >= FLOOR ? { accepted: true } : { accepted: false, price: 2 * FLOOR - Number(price) },
  },
  // It would call a fourth time, and is refused.
  script({ step, results }) {
    const quotes = results.flatMap((result) => /"price":(\d+)/.exec(result)?.[1] ?? []).map(Number);
    if (results.some((result) => result.startsWith("Error: ")))
      return { text: JSON.stringify({ agreed: false, bestPrice: Math.min(...quotes) }) };
    const offer: [string, object] = ["call_merchant", { price: Math.min(50 + 4 * step, 60) }];
    return { calls: step === 0 ? [offer] : [["update_state", { quotes: quotes.slice(-1) }], offer] };
  },
} satisfies Example;
