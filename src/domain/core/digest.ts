import { hash } from "node:crypto";

export function sha256(input: string | Uint8Array): string {
  return hash("sha256", input, "hex");
}

/** The first 32 digits of a digest, in the form of a task's id. */
export function asUuid(hex: string): string {
  return hex.replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*$/, "$1-$2-$3-$4-$5");
}
