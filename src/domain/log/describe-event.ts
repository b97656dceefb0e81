import { asObject } from "../core/json.ts";
import { asText, singleLine } from "../core/text.ts";

/** Describes an event in one line, for lists and timelines. */
export function describeEvent(event: { data: unknown; content: unknown }): string {
  const [data, content] = [asObject(event.data), asObject(event.content)];
  const said =
    content.goal ?? content.text ?? content.message ?? content.comment ?? content.result ?? content.arguments;
  const parts = [data.stage, data.child, data.tool, data.tools ?? data.model, data.resolution, data.waitingFor].flat();
  return singleLine(
    [...parts, said]
      .filter((part) => part !== undefined && part !== null && part !== "")
      .map((part) => singleLine(asText(part), 140))
      .join(" · "),
    160,
  );
}
