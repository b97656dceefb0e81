import { z } from "zod";
import { agentStream } from "../agent/definition.ts";
import { sha256 } from "../core/digest.ts";
import { badInput } from "../core/errors.ts";
import { asObject, parseJson } from "../core/json.ts";
import { blobPointer, type Frame, unframe } from "../log/content.ts";
import { CorruptLogError, checkLink, decodeHeader, type Header } from "../log/envelope.ts";
import { blobStream, taskStream } from "../log/streams.ts";
import { NamedFiles } from "./bundle-files.ts";
import { proofPathSchema, rootFrom } from "./merkle.ts";
import { headLeaf, requireFollows, type Seal, type SigningKey, sealProblem, sealSchema } from "./seal.ts";
import { checkedTimestamp, type Timestamp, type TokenCheck } from "./timestamp.ts";

/**
 * An evidence bundle is JSON Lines: for each stream its events, then the proof that a seal covers the last of them. A
 * fork's events follow those that it inherits. These need no proof of their own, since the fork's first links to them.
 */

export const bundleLineSchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("bundle"), format: z.literal(1), task: z.string() }),
  /** `content` is plain and in base64, with its salt. It is null when there is none, or it was erased. */
  z.object({ kind: z.literal("event"), header: z.string(), content: z.string().nullable() }),
  z.object({ kind: z.literal("proof"), seal: sealSchema, path: proofPathSchema }),
  /** A file that an event names. `content` is its bytes in base64, or null if they are withheld or lost. */
  z.object({
    kind: z.literal("file"),
    id: z.string(),
    name: z.string(),
    type: z.string(),
    content: z.string().nullable(),
  }),
  /** The seals that follow the task's, up to the one that the timestamp is of. */
  z.object({ kind: z.literal("seal"), seal: sealSchema }),
  z.object({ kind: z.literal("timestamp"), token: z.string() }),
  z.object({ kind: z.literal("end") }),
]);
export type BundleLine = z.infer<typeof bundleLineSchema>;

export type CheckedHeader = Header & { hash: string };

interface VerifiedBundle {
  task: string;
  events: number;
  /** How many events and files are in the bundle without their content. */
  withheld: number;
  /** The seal that covers the task's stream. */
  seal: Seal;
  /** The timestamp that vouches for that seal. */
  timestamp?: Timestamp;
}

/**
 * Verifies a bundle with nothing but the public keys. It throws at the first fault. Without `checkToken`, a timestamp is
 * neither checked nor reported.
 */
export async function verifyBundle(
  lines: AsyncIterable<string>,
  keys: readonly SigningKey[],
  checkToken?: TokenCheck,
): Promise<VerifiedBundle> {
  let check: BundleCheck | undefined;
  let number = 0;
  for await (const text of lines) {
    number++;
    if (text.trim() === "") continue;
    const line = bundleLineSchema.safeParse(parseJson(text)).data;
    if (line?.kind === "bundle" && !check) check = new BundleCheck(line.task, keys, checkToken);
    else if (line && line.kind !== "bundle" && check) await check.take(line, number);
    else throw strayLine(number);
  }
  if (!check) throw badInput("The bundle is not whole: it lacks its last line.");
  return check.finish();
}

const strayLine = (number: number) => badInput(`Line ${number} is not a line of an evidence bundle.`);

/** Follows the lines of one bundle, after its first. */
export class BundleCheck {
  private readonly totals = { events: 0, withheld: 0 };
  private readonly missingStreams: Set<string>;
  private readonly files = new NamedFiles();
  private last: CheckedHeader | null = null;
  private seal: Seal | undefined;
  /** The last of the seals that lead on from the task's. */
  private laterSeal: Seal | undefined;
  private timestamp: Timestamp | undefined;
  private hasEnded = false;

  constructor(
    readonly task: string,
    private readonly keys: readonly SigningKey[],
    private readonly checkToken?: TokenCheck,
  ) {
    this.missingStreams = new Set([taskStream(task)]);
  }

  /** Gives the header, if the line is an event. */
  async take(line: Exclude<BundleLine, { kind: "bundle" }>, number: number): Promise<CheckedHeader | undefined> {
    if (this.hasEnded) throw strayLine(number);
    if (line.kind === "event") return this.takeEvent(line, number);
    if (line.kind === "proof") this.takeProof(line, number);
    else if (line.kind === "file") {
      this.files.check(line, number);
      if (line.content === null) this.totals.withheld++;
    } else if (line.kind === "end") this.hasEnded = true;
    else await this.takeTowardsTimestamp(line, number);
    return undefined;
  }

  finish(): VerifiedBundle {
    const { task, seal, timestamp } = this;
    const missing = [...this.missingStreams, ...this.files.missing()];
    if (this.hasEnded && seal && !this.last && missing.length === 0)
      return { task, ...this.totals, seal, ...(timestamp && { timestamp }) };
    throw badInput(`The bundle is not whole: it lacks ${missing.join(", ") || "its last line"}.`);
  }

  private takeEvent(line: Extract<BundleLine, { kind: "event" }>, number: number): CheckedHeader {
    const { last } = this;
    const header = headerIn(line.header, number);
    const beginsFork = header.base !== undefined && header.revision === 0;
    if (last && header.stream !== last.stream && !beginsFork)
      throw badInput(`Line ${number} is not the next event of its stream.`);
    if (beginsFork) checkForkLink(last, header);
    else checkLink(last, header);
    const content = line.content === null ? undefined : contentIn(header, line.content);
    const blob = content && blobNamedIn(content);
    this.files.note(header, content);
    if (blob) this.missingStreams.add(blobStream(blob));
    const version = agentVersionIn(header);
    if (version) this.missingStreams.add(agentStream(version));
    this.totals.events++;
    if (line.content === null && header.contentDigest !== null) this.totals.withheld++;
    this.last = header;
    return header;
  }

  private takeProof(line: Extract<BundleLine, { kind: "proof" }>, number: number): void {
    const { last } = this;
    if (!last) throw badInput(`Line ${number} is a proof of no stream.`);
    requireCovered(last, line, this.keys);
    if (!this.missingStreams.delete(last.stream))
      throw badInput(`The stream ${last.stream} does not belong to the task.`);
    if (last.stream === taskStream(this.task)) this.seal = line.seal;
    this.last = null;
  }

  /** Each seal holds the digest of the one before, so the stamped one needs no signature to vouch for the task's. */
  private async takeTowardsTimestamp(line: Extract<BundleLine, { kind: "seal" | "timestamp" }>, number: number) {
    const before = this.laterSeal ?? this.seal;
    if (!before) throw strayLine(number);
    if (line.kind === "timestamp")
      this.timestamp = this.checkToken && (await checkedTimestamp(before, line.token, this.checkToken));
    else {
      requireFollows(before, line.seal);
      this.laterSeal = line.seal;
    }
  }
}

export function headerIn(text: string, line: number): CheckedHeader {
  const { id, type, stream, revision } = asObject(parseJson(text)) as Header;
  if (typeof stream !== "string") throw badInput(`Line ${line} is not the next event of its stream.`);
  const hash = sha256(text);
  return { ...decodeHeader({ id, type, stream, revision, header: Buffer.from(text), hash, content: null }), hash };
}

export function contentIn(header: Header, base64: string): Frame {
  const plain = Buffer.from(base64, "base64");
  if (sha256(plain) !== header.contentDigest)
    throw new CorruptLogError(header, "the content does not match its digest");
  return unframe(plain);
}

/** Throws unless the seal is valid, and has this event as a head. */
export function requireCovered(
  last: CheckedHeader,
  { seal, path }: Pick<Extract<BundleLine, { kind: "proof" }>, "seal" | "path">,
  keys: readonly SigningKey[],
): void {
  const isCovered = rootFrom(headLeaf([last.stream, last.revision, last.hash]), path) === seal.root;
  const problem = sealProblem(seal, keys) ?? (isCovered ? undefined : `it is not as seal ${seal.number} has it`);
  if (problem) throw new CorruptLogError(last, problem);
}

function checkForkLink(last: CheckedHeader | null, { stream, base, prevHash }: Header): void {
  if (!last || (last.base ?? 0) + last.revision + 1 !== base)
    throw badInput(`The bundle is not whole: it lacks events that ${stream} inherits.`);
  if (last.hash !== prevHash)
    throw new CorruptLogError(last, `this event or an earlier one is not as ${stream} inherits it`);
}

const TAKING_A_VERSION = [
  ...["TaskStarted", "TaskForked", "AgentVersionResolved", "TaskUpgraded"],
  ...["WorkflowReplayed", "WorkflowContinued"],
];

export function agentVersionIn({ type, data }: Header): string | undefined {
  return TAKING_A_VERSION.includes(type) ? String(asObject(data).agentVersion) : undefined;
}

export function blobNamedIn({ kind, payload }: Frame): string | undefined {
  return kind === "blob" ? blobPointer.parse(parseJson(payload.toString())).name : undefined;
}
