import { parseFeed } from "@rowanmanning/feed-parser";
import { z } from "zod";
import { messageOf } from "../../domain/core/errors.ts";
import { parseExactJson } from "../../domain/core/json.ts";
import { exceededJsonLimit, JSON_LIMIT_MESSAGES, MAX_JSON_LIMITS } from "../../domain/core/json-size.ts";

type FeedEntry = Record<"id" | "title" | "url" | "published" | "summary", string | null>;

/** A parsed tag takes far more memory than its bytes. */
const TAGS_MAX = 500_000;
const DATE_TAGS = ["pubdate", "published", "issued", "updated", "date"];
const NOT_A_FEED = "The answer is not an RSS, Atom or JSON feed";

/** A field of the wrong type counts as missing, so that one odd entry does not hide the rest. */
const field = z
  .union([z.string().min(1), z.number().transform(String)])
  .nullable()
  .catch(null);

const jsonEntry = z
  .object({
    id: field,
    title: field,
    url: field,
    date_published: field,
    summary: field,
    content_text: field,
    content_html: field,
  })
  .transform(
    ({ id, title, url, date_published: published, summary, content_text, content_html }): FeedEntry => ({
      id,
      title,
      url,
      published,
      summary: summary ?? content_text ?? content_html,
    }),
  );
const jsonFeed = z.object({ items: z.array(jsonEntry.nullable().catch(null)) });

export function entriesIn(text: string): FeedEntry[] {
  return /^\s*\{/.test(text) ? jsonEntries(text) : xmlEntries(text);
}

function jsonEntries(text: string): FeedEntry[] {
  const limit = exceededJsonLimit(text, MAX_JSON_LIMITS);
  if (limit) throw new Error(`The feed ${JSON_LIMIT_MESSAGES[limit]}.`);
  const { data } = jsonFeed.safeParse(parseExactJson(text));
  if (!data) throw new Error(`${NOT_A_FEED}.`);
  return data.items.filter((entry) => entry !== null);
}

/**
 * The library's ids are decoded as HTML, which makes "§ion" of "&section", and its links keep numeric references,
 * such as the "&#038;" that WordPress writes. So both are taken as the XML parser left them, and finished here.
 */
function exact(text: string | null | undefined): string | null {
  const character = (reference: string, number: string) => {
    const code = Number(`0${number}`);
    return code > 0 && code <= 0x10ffff ? String.fromCodePoint(code) : reference;
  };
  return text?.trim().replace(/&#(\d{1,7}|x[\da-f]{1,6});/gi, character) || null;
}

function xmlEntry(item: ReturnType<typeof parseFeed>["items"][number]): FeedEntry {
  const { element } = item;
  const id = element.findElementWithName(element.name === "entry" ? "id" : "guid");
  // The link as it is written stands in for an id, since the resolved one changes when the site moves.
  const link = element
    .findElementsWithName("link")
    .find((each) => (each.getAttribute("rel") ?? "alternate") === "alternate");
  // Dates come in every language and form, which a model reads better than a parser does.
  const date = DATE_TAGS.map((name) => element.findElementWithName(name)?.textContentNormalized).find(Boolean);
  return {
    id: exact(id?.textContent) ?? exact(link?.getAttribute("href") || link?.textContent),
    title: item.title,
    url: exact(item.url),
    published: date ?? null,
    summary: item.description ?? item.content,
  };
}

function xmlEntries(text: string): FeedEntry[] {
  if (text.split("<", TAGS_MAX + 2).length > TAGS_MAX + 1) throw new Error(`The feed has more than ${TAGS_MAX} tags.`);
  try {
    const feed = parseFeed(text);
    // Each entry asks for this to resolve its link, and the getter goes through all the entries to find it.
    Object.defineProperty(feed, "url", { value: feed.url });
    return feed.items.map(xmlEntry);
  } catch (error) {
    throw new Error(`${NOT_A_FEED}: ${messageOf(error)}`);
  }
}
