import { type Actor, actorName } from "../core/actor.ts";
import { asObject } from "../core/json.ts";
import { asText, singleLine } from "../core/text.ts";
import type { EventTraits } from "./event-type.ts";

/** Describes an event in one line, for lists and timelines. */
export function describeEvent(event: { data: unknown; content: unknown }): string {
  const data = asObject(event.data);
  const parts = [data.stage, data.child, data.tool, data.tools ?? data.model, data.resolution, data.waitingFor].flat();
  return singleLine(
    [...parts, saidIn(event.content)]
      .filter((part) => part !== undefined && part !== null && part !== "")
      .map((part) => singleLine(asText(part), 140))
      .join(" · "),
    160,
  );
}

export function sentenceOf({ says }: EventTraits, { data, actor }: { data: unknown; actor: Actor }): string {
  return says?.(data, actorName(actor)) ?? "";
}

/** What a person, a model or a tool wrote in an event. */
export function textIn(content: unknown): string | null {
  const said = saidIn(content);
  return said === undefined || said === "" ? null : asText(said);
}

function saidIn(content: unknown): unknown {
  const { goal, input, text, message, comment, result, error, arguments: given } = asObject(content);
  return (goal || undefined) ?? text ?? message ?? comment ?? result ?? asObject(error).message ?? given ?? input;
}
