import { billedUsageOf } from "../../domain/agent/billing.ts";
import { spentOn } from "../../domain/spend/caps.ts";
import { spendEvents } from "../../domain/spend/events.ts";
import { payingAgent } from "../../domain/task/helpers.ts";
import { eventsAmong, type Projection, tenantIndex } from "../engine/projection.ts";

/** Every zone's midnight is on a quarter of an hour. */
const SLOT_MS = 900_000;

/** What each agent's model calls and embeddings cost, by the quarter of an hour. */
export const spendProjection: Projection = {
  name: "spend",
  group: "tasks",
  version: 2,
  columns: {
    id: "text",
    agent: "text not null",
    from_ms: "bigint not null",
    tokens: "float8 not null",
    usd: "numeric not null",
  },
  fixed: ["agent", "from_ms"],
  summed: ["tokens", "usd"],
  indexes: ["(from_ms)", tenantIndex("from_ms")],
  apply(changes, others, _log, tenantRef) {
    const bills = [
      ...changes.flatMap(({ event, task }) => {
        const billed = task.imported ? undefined : billedUsageOf(event);
        return billed ? [{ at: event.at, agent: payingAgent(task.agent), usage: billed.usage }] : [];
      }),
      ...eventsAmong(spendEvents, others).map(({ at, data }) => ({ at, ...data })),
    ];
    const rows = new Map<string, { id: string; agent: string; from_ms: number; tokens: number; nanoUsd: number }>();
    for (const { at, agent, usage } of bills) {
      const from = at - (at % SLOT_MS);
      const id = `${agent} ${from} ${tenantRef ?? ""}`;
      const row = rows.get(id) ?? { id, agent, from_ms: from, tokens: 0, nanoUsd: 0 };
      const { tokens, usd } = spentOn(usage);
      // Whole numbers add up the same in any batches.
      rows.set(id, { ...row, tokens: row.tokens + tokens, nanoUsd: row.nanoUsd + Math.round(usd * 1e9) });
    }
    return { upsert: [...rows.values()].map(({ nanoUsd, ...row }) => ({ ...row, usd: (nanoUsd / 1e9).toFixed(9) })) };
  },
};
