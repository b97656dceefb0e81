import { verifyBundle } from "../../domain/audit/bundle.ts";
import { type VerifiedPeriod, verifyPeriod } from "../../domain/audit/period/check.ts";
import { type SigningKey, signingKeyId } from "../../domain/audit/seal.ts";
import { asObject, parseJson } from "../../domain/core/json.ts";
import { counted } from "../../domain/core/text.ts";
import { durationText } from "../../domain/core/time.ts";
import { certificatesIn, tokenCheck } from "../../infra/audit/authority.ts";
import { readLines, readTextFile } from "../../infra/core/text-file.ts";
import { CommandFailure } from "../core/failure.ts";
import type { CommonOptions } from "../core/options.ts";
import { printResult } from "../core/output.ts";
import { timestampText } from "./timestamp.ts";

const HOW_TO_TRUST = "Name its certificate with --ca.";

/** Checks a task's bundle or a period package, with no server. */
export async function verifyOffline(file: string, keyFile: string, options: CommonOptions & { ca?: string }) {
  const { ca } = options;
  const keys = await keysIn(keyFile);
  const checkToken = tokenCheck(ca === undefined ? [] : certificatesIn(await readTextFile(ca), ca));
  const { first, lines } = await peeked(readLines(file));
  const requireStamped = (isStamped: boolean) => {
    if (ca !== undefined && !isStamped)
      throw new CommandFailure(`No timestamp vouches for all of ${file}. Leave out --ca to check the rest.`);
  };
  if (asObject(parseJson(first)).kind === "period") {
    const found = await verifyPeriod(lines, keys, checkToken);
    requireStamped(isStamped(found));
    return printResult(options, found, () => periodText(found));
  }
  const found = await verifyBundle(lines, keys, checkToken);
  const { task, events, seal, withheld, timestamp } = found;
  requireStamped(timestamp !== undefined);
  printResult(options, found, () =>
    [
      `Intact: task ${task}, ${events} events, under seal ${seal.number} of ${seal.at}.${withheldText(withheld)}`,
      ...(timestamp ? [timestampText(timestamp, HOW_TO_TRUST)] : []),
    ].join("\n"),
  );
}

const withheldText = (count: number) => (count > 0 ? ` The content of ${count} is erased or withheld.` : "");

const isStamped = ({ timestamp, lastSeal }: VerifiedPeriod) => (timestamp?.seal ?? -1) >= lastSeal;

function periodText(found: VerifiedPeriod): string {
  const { since, until, tasks, disposed, events, withheld, firstSeal, lastSeal, timestamp, longestUnstampedMs } = found;
  const seals = firstSeal === lastSeal ? `seal ${firstSeal}` : `seals ${firstSeal} to ${lastSeal}`;
  const waited = roundedUp(longestUnstampedMs ?? 0);
  return [
    `Intact and complete from ${since} until ${until}: ${counted(tasks.length, "task")}, ${counted(events, "event")}, under ${seals}.${withheldText(withheld)}`,
    disposed.length > 0 && `The seals also name ${counted(disposed.length, "task")} whose disposal is logged.`,
    timestamp ? timestampText(timestamp, HOW_TO_TRUST) : "No timestamp vouches for the seals.",
    timestamp && !isStamped(found) && `No timestamp vouches for the seals after seal ${timestamp.seal}.`,
    isStamped(found) &&
      longestUnstampedMs !== null &&
      `No event of the period waited more than ${waited} for a timestamp.`,
  ]
    .filter(Boolean)
    .join("\n");
}

function roundedUp(ms: number): string {
  const unitMs = [86_400_000, 3_600_000, 60_000].find((each) => ms >= 2 * each) ?? 1000;
  return durationText(Math.max(1, Math.ceil(ms / unitMs)) * unitMs);
}

async function keysIn(file: string): Promise<SigningKey[]> {
  const written = (await readTextFile(file)).match(/-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----/g) ?? [];
  if (written.length === 0)
    throw new CommandFailure(`${file} holds no public key. Save the output of "perdure signing-keys" in it.`);
  return written.map((publicKey) => ({ publicKey, id: signingKeyId(publicKey) }));
}

/** Reads the first line that is not blank, and still gives them all. The file is read once, since it may be a pipe. */
async function peeked(source: AsyncIterable<string>): Promise<{ first: string; lines: AsyncIterable<string> }> {
  const iterator = source[Symbol.asyncIterator]();
  const read: string[] = [];
  while (!read.at(-1)?.trim()) {
    const next = await iterator.next();
    if (next.done) break;
    read.push(next.value);
  }
  async function* lines() {
    yield* read;
    yield* { [Symbol.asyncIterator]: () => iterator };
  }
  return { first: read.at(-1) ?? "", lines: lines() };
}
