import { ContentBlockSchema } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { equalJson, isJsonObject, type Json, parseExactJson } from "../../../domain/core/json.ts";
import { exceededJsonLimit, MAX_JSON_LIMITS } from "../../../domain/core/json-size.ts";

/** The tool has run by now, so a result that bends the format must not make its outcome unknown. */
export const resultSchema = z.object({
  content: z.array(z.unknown()).catch([]),
  structuredContent: z.unknown().optional(),
  isError: z.unknown().optional(),
});

/** The text, and then the structured content unless the text already is that. `safeToParse` has left that unparsed. */
export function textOf({ content, structuredContent }: z.infer<typeof resultSchema>): string {
  const texts = content.map(textOfPart);
  const written = typeof structuredContent === "string" ? structuredContent : JSON.stringify(structuredContent ?? null);
  const data = valueIn(written);
  if (data === null) return texts.join("\n");
  if (data === undefined) return [...texts.filter((text) => text !== written), written].join("\n");
  if (equalJson(data, { content: content as Json[] })) return texts.join("\n");
  const isCopy = (text: string) => {
    const value = valueIn(text) ?? null;
    // Servers wrap a value that is no object in `result` or `content`.
    const wrapped = ["result", "content"].flatMap((key) => [{ [key]: value }, { [key]: text }]);
    return [value, ...wrapped].some((form) => equalJson(form, data));
  };
  return [...texts, ...(texts.some(isCopy) ? [] : [JSON.stringify(data)])].join("\n");
}

function valueIn(text: string): Json | undefined {
  return exceededJsonLimit(text, MAX_JSON_LIMITS) ? undefined : parseExactJson(text);
}

/** A model is sent only text, so other content is named and left out. */
function textOfPart(given: unknown): string {
  if (isJsonObject(given) && given.type === "text" && typeof given.text === "string") return given.text;
  const part = ContentBlockSchema.safeParse(given).data;
  if (!part || part.type === "text") return "[content of an unknown form, not shown]";
  if (part.type === "resource_link") return `[${part.name}: ${part.uri}]`;
  if (part.type !== "resource") return `[${part.mimeType}, not shown]`;
  return "text" in part.resource ? part.resource.text : `[${part.resource.uri}, not shown]`;
}
