import { readFile } from "node:fs/promises";

/** UTF-8, or UTF-16 with its mark, as some Windows editors save it. Any other encoding is refused, not guessed. */
export async function readTextFile(file: string): Promise<string> {
  const bytes = await readFile(file);
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)] ?? "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch {
    throw new Error(`${file} is not UTF-8 text. Save it as UTF-8.`);
  }
}
