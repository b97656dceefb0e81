import { z } from "zod";
import { messageOf } from "../core/errors.ts";
import { type Instant, isoTime } from "../core/time.ts";
import { CorruptLogError } from "../log/envelope.ts";
import { eventType } from "../log/event-type.ts";
import { STREAM_PREFIX } from "../log/streams.ts";
import { SEALS_STREAM } from "./events.ts";
import { type Seal, sealDigest, statementOf } from "./seal.ts";

/** Its events stamp ever later seals. */
export const TIMESTAMPS_STREAM = `${STREAM_PREFIX}audit-timestamps`;

const stampSchema = z.object({
  seal: z.int(),
  /** The digest of the seal's statement, which is the token's imprint. */
  digest: z.string(),
  /** The time that the authority gave. */
  at: z.string(),
  /** The subject of the certificate that signed the token. */
  authority: z.string(),
  /** Whether that certificate was traced to one that is trusted. Otherwise anybody could have made the token. */
  trusted: z.boolean(),
});

/** An authority's word that a seal existed at a time, and so did every seal before it. `token` is DER, in base64. */
export type Timestamp = z.infer<typeof stampSchema> & { token: string };

export const timestampEvents = {
  SealTimestamped: eventType(stampSchema, z.object({ token: z.string() }), {
    says: ({ seal }) => `Seal ${seal} got a timestamp.`,
    unsearched: true,
  }),
};

/** Checks an RFC 3161 token against the bytes that it is said to stamp. It throws with the reason if it is not valid. */
export type TokenCheck = (
  token: Buffer,
  stamped: Buffer,
) => Promise<{ at: Instant; authority: string; trusted: boolean }>;

/** How far an authority's clock may differ from the deployment's. */
export const CLOCK_SKEW_MS = 5 * 60_000;

/** Evidence leaves out a timestamp that is more seals than this away, since it needs each seal in between. */
export const SEALS_TO_TIMESTAMP_MAX = 10_000;

export async function checkedTimestamp(seal: Seal, token: string, check: TokenCheck): Promise<Timestamp> {
  const refusal = (reason: string) =>
    new CorruptLogError(
      { stream: SEALS_STREAM, revision: seal.number },
      `the timestamp of seal ${seal.number} ${reason}`,
    );
  const { at, ...signer } = await check(Buffer.from(token, "base64"), statementOf(seal)).catch((error) => {
    throw refusal(`is not valid: ${messageOf(error)}`);
  });
  if (at < Date.parse(seal.at) - CLOCK_SKEW_MS)
    throw refusal(`is dated ${isoTime(at)}, before the seal was signed at ${seal.at}`);
  return { seal: seal.number, digest: sealDigest(seal), at: isoTime(at), ...signer, token };
}
