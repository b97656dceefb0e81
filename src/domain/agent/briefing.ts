import { z } from "zod";
import { json } from "../core/json.ts";
import type { EventAt } from "../task/call-payloads.ts";

/** A briefing is data that comes with the goal. The runtime writes the labels, and the values are untrusted. */
export const briefingSchema = z.array(z.object({ label: z.string(), value: json }));

export type Briefing = z.infer<typeof briefingSchema>;

export function briefingAt(eventAt: EventAt): Briefing {
  const first = eventAt(0);
  return (first?.type === "TaskStarted" && first.content?.briefing) || [];
}
