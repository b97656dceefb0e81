import { hash } from "node:crypto";

export function sha256(input: string | Uint8Array): string {
  return hash("sha256", input, "hex");
}

/** Formats the first 32 digits of a digest as a UUID. */
export function asUuid(hex: string): string {
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*$/, "$1-$2-$3-$4-$5");
}
