import { XMLParser } from "fast-xml-parser";
import { sha256 } from "../../domain/digest.ts";
import { messageOf } from "../../domain/errors.ts";
import { canonicalJson, isJsonObject, parseJson } from "../../domain/json.ts";
import { abridge, asText } from "../../domain/text.ts";
import type { Look } from "../../runtime/trigger/contract.ts";
import { exchange, NOT_WHOLE } from "../http/exchange.ts";
import { originRule } from "../http/hosts.ts";
import { secretsAmong } from "../secrets.ts";

const PAGE_MAX_BYTES = 8 * 1024 * 1024;
const SUMMARY_MAX_BYTES = 1000;
const SHOWN_MAX_BYTES = 100_000;

/** Looks at a page as a whole, or at the entries of an RSS, Atom or JSON feed. */
export function lookAtUrl(
  address: string,
  headers: Record<string, string>,
  isFeed: boolean,
): (signal: AbortSignal) => Promise<Look> {
  const url = new URL(address);
  const reach = {
    hosts: [originRule(url.origin, headers)],
    secrets: secretsAmong(url.searchParams),
    maxBytes: PAGE_MAX_BYTES,
  };
  return async (signal) => {
    const body = await exchange({ method: "GET", url, headers: {} }, reach, signal).catch((error) => {
      // The page of an error may repeat the address, all of which can be a secret.
      throw new Error(messageOf(error).replace(/^(HTTP \d+):.*/s, "$1"));
    });
    const text = asText(body);
    if (text.startsWith(NOT_WHOLE)) throw new Error(text.split("\n")[0]);
    if (!isFeed) {
      const content = Buffer.byteLength(text) > SHOWN_MAX_BYTES ? abridge(text, SHOWN_MAX_BYTES) : body;
      return new Map([["page", { digest: sha256(canonicalJson(body)).slice(0, 24), item: { content } }]]);
    }
    // An entry is news once. Its later edits are not.
    return new Map(
      entriesIn(text).map(({ id, ...item }) => [sha256(id ?? JSON.stringify(item)).slice(0, 24), { digest: "", item }]),
    );
  };
}

function entriesIn(text: string) {
  const { rss, feed, RDF } = /^\s*</.test(text)
    ? new XMLParser({ ignoreAttributes: false, removeNSPrefix: true, parseTagValue: false, htmlEntities: true }).parse(
        text,
      )
    : { rss: undefined, feed: undefined, RDF: undefined };
  const channel = rss?.channel ?? feed ?? RDF;
  const entries = channel === undefined ? Object(parseJson(text)).items : [channel.item ?? channel.entry ?? []].flat();
  if (!Array.isArray(entries)) throw new Error("The answer is not an RSS, Atom or JSON feed.");
  return entries.map(Object).map((entry) => {
    const link = [entry.link].flat().find((each) => (each?.["@_rel"] ?? "alternate") === "alternate");
    const url = firstText(entry.url, link?.["@_href"], link);
    const summary = firstText(entry.summary, entry.description, entry.content_text, entry.content, entry.content_html);
    return {
      id: firstText(entry.id, entry.guid) ?? url,
      title: firstText(entry.title),
      url,
      published: firstText(entry.date_published, entry.pubDate, entry.published, entry.updated, entry.date),
      summary: summary && abridge(summary, SUMMARY_MAX_BYTES),
    };
  });
}

function firstText(...values: unknown[]): string | null {
  const found = values
    .map((value) => (isJsonObject(value) ? value["#text"] : value))
    .find((value) => typeof value === "number" || (typeof value === "string" && value !== ""));
  return found === undefined ? null : String(found);
}
