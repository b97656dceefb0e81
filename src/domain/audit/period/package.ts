import { createHash, sign, verify } from "node:crypto";
import { z } from "zod";
import { proofPathSchema } from "../merkle.ts";
import { headSchema, type SigningKey, sealSchema } from "../seal.ts";

/**
 * A period package is JSON Lines. It has an unbroken chain of seals with all their heads, from before the period until
 * one covers an event from after it. Each task's head in them is accounted for by a bundle, by headers that lie outside
 * the period, or by a disposal. The lines of a bundle, from `bundle` to `end`, stand between these.
 */
export const periodLineSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("period"), format: z.literal(1), since: z.iso.datetime(), until: z.iso.datetime() }),
  /** The seal before the period has no `heads`, nor have those that only lead on to a timestamp. */
  z.object({ kind: z.literal("seal"), seal: sealSchema, heads: z.array(headSchema).optional() }),
  /** It stamps the last seal above it. */
  z.object({ kind: z.literal("timestamp"), token: z.string() }),
  /**
   * A head of the last seal above it, which is dated after the period. Sealing follows the order of the log, so the
   * seals up to there cover all that was stored before it, however far behind they were.
   */
  z.object({ kind: z.literal("witness"), header: z.string() }),
  /** An event of a task that has none in the period. */
  z.object({ kind: z.literal("outside"), header: z.string() }),
  /** A `SegmentDisposed` with its content in base64, and the headers that follow it up to the head that `seal` covers. */
  z.object({
    kind: z.literal("disposal"),
    headers: z.array(z.string()).min(1),
    content: z.string(),
    seal: sealSchema,
    path: proofPathSchema,
  }),
  /** What the server could not read. It also breaks off a bundle. */
  z.object({ kind: z.literal("damaged"), stream: z.string(), problem: z.string() }),
  /** The last line, which signs all the others. */
  z.object({ kind: z.literal("signature"), key: z.string(), signature: z.string() }),
]);
export type PeriodLine = z.infer<typeof periodLineSchema>;

/** From `since`, up to but not including `until`. Both are ISO times. */
export interface Span {
  since: string;
  until: string;
}

export function isWithin({ since, until }: Span, time: string): boolean {
  return Date.parse(time) >= Date.parse(since) && Date.parse(time) < Date.parse(until);
}

/** Signs a package's lines, or checks their signature. The way in which a file ends its lines does not count. */
export class PackageSignature {
  private readonly hash = createHash("sha256");

  add(line: string): void {
    this.hash.update(`${line.trim()}\n`);
  }

  by({ id, privateKey = "" }: SigningKey): PeriodLine {
    return { kind: "signature", key: id, signature: sign(null, this.statement(), privateKey).toString("base64") };
  }

  matches({ publicKey }: SigningKey, signature: string): boolean {
    return verify(null, this.statement(), publicKey, Buffer.from(signature, "base64"));
  }

  private statement(): Buffer {
    return Buffer.from(`perdure period 1\n${this.hash.copy().digest("hex")}`);
  }
}
