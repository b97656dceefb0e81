import { createReadStream } from "node:fs";
import { readFile } from "node:fs/promises";
import { createInterface } from "node:readline";
import { pipeline } from "node:stream";
import { DecodeStream, getEncoding } from "encoding-sniffer";

/** Detects UTF-16 by its byte order mark, and otherwise takes UTF-8. With more bytes, the library would sniff HTML. */
export const BY_BYTE_ORDER_MARK = { maxBytes: 3, defaultEncoding: "utf-8" };

/** Any other encoding is refused, not guessed. */
export async function readTextFile(file: string): Promise<string> {
  const bytes = await readFile(file);
  try {
    return new TextDecoder(getEncoding(bytes, BY_BYTE_ORDER_MARK), { fatal: true })
      .decode(bytes)
      .replace(/\r\n?/g, "\n");
  } catch {
    throw new Error(`${file} is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** Streams the lines of a file that may not fit in memory. A failure to read is thrown by the loop over them. */
export function readLines(file: string): AsyncIterable<string> {
  const input = pipeline(createReadStream(file), new DecodeStream(BY_BYTE_ORDER_MARK), () => {});
  return createInterface({ input, crlfDelay: Infinity });
}
