import { decodeBuffer } from "encoding-sniffer";
import { sha256 } from "../../domain/core/digest.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { canonicalJson, type Json, type JsonObject, parseExactJson } from "../../domain/core/json.ts";
import { exceededJsonLimit } from "../../domain/core/json-size.ts";
import { asText, truncate } from "../../domain/core/text.ts";
import { type Scrub, scrubJson } from "../../domain/redaction/redaction.ts";
import { scrubber } from "../../domain/redaction/secrets.ts";
import { BRIEFING_JSON, CHECK_DATA_MAX_BYTES } from "../../domain/triggers/check-data.ts";
import { ENTRIES_REMEMBERED } from "../../domain/triggers/feed-entries.ts";
import { waitForSlice } from "../../runtime/core/slices.ts";
import type { SourceContents } from "../../runtime/triggers/contract.ts";
import { secretHeaders, secretsAmong } from "../core/secrets.ts";
import { download } from "./download.ts";
import { entriesIn } from "./feed.ts";

const TEXT_MAX_BYTES = 1000;
const LINK_MAX_BYTES = 4000;

/** Polls a page as a whole, or the entries of an RSS, Atom or JSON feed. */
export function pollUrl(
  address: string,
  headers: Record<string, string>,
  isFeed: boolean,
): (signal: AbortSignal) => Promise<SourceContents> {
  const url = new URL(address);
  const scrub = scrubber([...secretsAmong(url.searchParams), ...secretHeaders(headers)]);
  const poll = async (signal: AbortSignal) => {
    const { bytes, type } = await download(url, headers, signal);
    if (!isFeed && type.isBinary) return pageContents(`[${type.header}, ${bytes.length} bytes]`);
    await waitForSlice(bytes.length);
    const text = scrub(decodeBuffer(bytes, { transportLayerEncodingLabel: type.charset, defaultEncoding: "utf-8" }));
    if (isFeed) return feedContents(text, scrub);
    const isJson = type.isJson && !exceededJsonLimit(text, BRIEFING_JSON);
    const value = isJson ? parseExactJson(text) : undefined;
    return pageContents(value === undefined ? text : scrubJson(value, scrub));
  };
  return (signal) => poll(signal).catch((error) => Promise.reject(new Error(scrub(messageOf(error)))));
}

function pageContents(body: Json): SourceContents {
  const text = asText(body);
  const bytes = Buffer.byteLength(text);
  const note = `The page has ${bytes} bytes. These are the first ${CHECK_DATA_MAX_BYTES}, and the rest is not kept.`;
  const item: JsonObject =
    bytes > CHECK_DATA_MAX_BYTES ? { note, content: truncate(text, CHECK_DATA_MAX_BYTES) } : { content: body };
  return new Map([["page", { digest: sha256(canonicalJson(body)).slice(0, 24), item }]]);
}

/** An entry fires the trigger once. Its digest is constant, so later edits to it do not. */
function feedContents(text: string, scrub: Scrub): SourceContents {
  const entries = entriesIn(text);
  if (entries.length > ENTRIES_REMEMBERED) throw new Error(`The feed has more than ${ENTRIES_REMEMBERED} entries.`);
  // Parsing undoes escapes, which could have hidden a secret.
  const shown = (value: string | null, maxBytes = TEXT_MAX_BYTES) => value && truncate(scrub(value), maxBytes);
  return new Map(
    entries.map(({ id, title, url, published, summary }) => {
      const item = {
        title: shown(title),
        url: shown(url, LINK_MAX_BYTES),
        published: shown(published),
        summary: shown(summary),
      };
      const isCut = [title, summary].some((value) => Buffer.byteLength(value ?? "") > TEXT_MAX_BYTES);
      const noted = isCut ? { ...item, note: "Only the start of this entry's text is shown." } : item;
      return [sha256(id ?? url ?? JSON.stringify(item)).slice(0, 24), { digest: "", item: noted }];
    }),
  );
}
