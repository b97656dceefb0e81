import { badInput } from "../../core/errors.ts";
import { parseJson } from "../../core/json.ts";
import { counted, singleLine } from "../../core/text.ts";
import { CorruptLogError, checkOwnLink } from "../../log/envelope.ts";
import { taskIdOf, taskStream } from "../../log/streams.ts";
import { BundleCheck, bundleLineSchema, type CheckedHeader, headerIn } from "../bundle.ts";
import { merkleRoot } from "../merkle.ts";
import { type Head, headLeaf, requireFollows, SEALS_STREAM, type Seal, type SigningKey, sealProblem } from "../seal.ts";
import { checkedTimestamp, type Timestamp, type TokenCheck } from "../timestamp.ts";
import { checkedDisposal, TaskHeads } from "./heads.ts";
import { isWithin, PackageSignature, type PeriodLine, periodLineSchema, type Span } from "./package.ts";
import { StampWaits } from "./waits.ts";

export interface VerifiedPeriod extends Span {
  /** The ids of the tasks that have an event in the period. */
  tasks: string[];
  /** The ids of tasks that the seals name, and that have since been disposed of. */
  disposed: string[];
  events: number;
  /** How many events and files of the period's tasks are without their content. */
  withheld: number;
  /** The numbers of the first and the last seal whose heads are accounted for. */
  firstSeal: number;
  lastSeal: number;
  /** The last timestamp. If its `seal` is not below `lastSeal`, it vouches for the whole package. */
  timestamp: Timestamp | null;
  /** The longest time from an event of the period to the first timestamp that vouches for it. */
  longestUnstampedMs: number | null;
}

type LineOf<Kind> = Extract<PeriodLine, { kind: Kind }>;

interface OpenBundle {
  check: BundleCheck;
  isOfPeriod: boolean;
  /** The time of the task's first event of the period that comes after its last head so far. */
  unsealedSince?: number | undefined;
}

const DAMAGED_SHOWN = 10;

/**
 * Verifies a period package with nothing but the public keys. It throws at the first fault. It holds one seal and one
 * event at a time, and the ids of the tasks.
 */
export async function verifyPeriod(
  lines: AsyncIterable<string>,
  keys: readonly SigningKey[],
  checkToken: TokenCheck,
): Promise<VerifiedPeriod> {
  const signature = new PackageSignature();
  let check: PeriodCheck | undefined;
  let verified: VerifiedPeriod | undefined;
  let number = 0;
  for await (const text of lines) {
    number++;
    if (text.trim() === "") continue;
    const json = parseJson(text);
    const line = periodLineSchema.safeParse(json).data;
    if (verified || (line?.kind === "period") === (check !== undefined)) throw strayLine(number);
    if (line?.kind === "period") check = new PeriodCheck(line, keys, checkToken);
    else if (line?.kind === "signature") {
      verified = check?.finish();
      const key = keys.find(({ id }) => id === line.key);
      if (!key)
        throw badInput(`The package is signed by the key ${singleLine(line.key, 40)}, which is not a known one.`);
      if (!signature.matches(key, line.signature))
        throw badInput("The package does not match its signature, so it has been changed since it was exported.");
    } else await (line ? check?.take(line, number) : check?.takeOfBundle(json, number));
    signature.add(text);
  }
  if (!verified) throw badInput("The package is not whole: it lacks its last line.");
  return verified;
}

const strayLine = (number: number) => badInput(`Line ${number} is not a line that a period package can have there.`);

class PeriodCheck {
  private readonly named = new TaskHeads();
  private readonly tasks = new Set<string>();
  private readonly damaged = new Map<string, string>();
  private readonly totals = { events: 0, withheld: 0 };
  private current: { seal: Seal; heads: Head[] | undefined } | undefined;
  private listed: { firstSeal: number; lastSeal: number } | undefined;
  private isWitnessed = false;
  private bundle: OpenBundle | undefined;
  private outside: CheckedHeader | null = null;
  private timestamp: Timestamp | null = null;
  private readonly waits = new StampWaits();

  constructor(
    private readonly span: Span,
    private readonly keys: readonly SigningKey[],
    private readonly checkToken: TokenCheck,
  ) {}

  async take(line: Exclude<PeriodLine, LineOf<"period" | "signature">>, number: number): Promise<void> {
    if (line.kind === "damaged") return this.takeDamaged(line);
    if (this.bundle) throw strayLine(number);
    if (line.kind === "seal") this.takeSeal(line, number);
    else if (line.kind === "timestamp") await this.takeTimestamp(line, number);
    else if (line.kind === "witness") this.takeWitness(headerIn(line.header, number), number);
    else if (line.kind === "outside") this.takeOutside(headerIn(line.header, number), number);
    else this.named.dispose(checkedDisposal(line, this.keys, number));
  }

  async takeOfBundle(json: unknown, number: number): Promise<void> {
    const line = bundleLineSchema.safeParse(json).data;
    if (line?.kind === "bundle" && !this.bundle) {
      this.bundle = { check: new BundleCheck(line.task, this.keys), isOfPeriod: false };
      return;
    }
    if (!line || line.kind === "bundle" || !this.bundle) throw strayLine(number);
    const { check } = this.bundle;
    const header = await check.take(line, number);
    if (header?.stream === taskStream(check.task)) this.takeOwnEvent(this.bundle, header);
    if (line.kind !== "end") return;
    const { task, events, withheld } = check.finish();
    if (this.bundle.isOfPeriod && !this.tasks.has(task)) {
      this.tasks.add(task);
      this.totals.events += events;
      this.totals.withheld += withheld;
    }
    this.bundle = undefined;
  }

  finish(): VerifiedPeriod {
    const { since, until } = this.span;
    if (this.bundle)
      throw badInput(`The package is not whole: the bundle of task ${this.bundle.check.task} breaks off.`);
    if (!this.isWitnessed || !this.listed)
      throw badInput(
        `The package is not whole: nothing shows that its seals cover all that was stored before ${until}.`,
      );
    const lacking = this.named.unsettled().find(({ stream }) => !this.damaged.has(stream));
    if (lacking) {
      const task = singleLine(taskIdOf(lacking.stream) ?? "", 80);
      throw badInput(`The package is not whole: it lacks task ${task} as seal ${lacking.seal} names it.`);
    }
    if (this.damaged.size > 0) {
      const shown = [...this.damaged]
        .slice(0, DAMAGED_SHOWN)
        .map(([stream, why]) => singleLine(`${stream} (${why})`, 300));
      const lost = counted(this.damaged.size, "damaged task");
      throw badInput(`The package is not whole: the server could not read ${lost}: ${shown.join(", ")}.`);
    }
    const [timestamp, longestUnstampedMs] = [this.timestamp, this.waits.longestMs];
    const [tasks, disposed] = [[...this.tasks], [...this.named.disposedTasks]];
    return { since, until, tasks, disposed, ...this.totals, ...this.listed, timestamp, longestUnstampedMs };
  }

  private takeOwnEvent(bundle: OpenBundle, header: CheckedHeader): void {
    if (isWithin(this.span, header.at)) {
      bundle.isOfPeriod = true;
      bundle.unsealedSince ??= Date.parse(header.at);
    }
    const stretch = this.named.settle(header);
    if (!stretch || bundle.unsealedSince === undefined) return;
    // A task is written again if it is sealed again, as after a migration, and then it has waited for nothing.
    if (!this.tasks.has(bundle.check.task)) this.waits.covered(stretch, bundle.unsealedSince);
    bundle.unsealedSince = undefined;
  }

  private takeSeal({ seal, heads }: LineOf<"seal">, number: number): void {
    const fits = !heads || merkleRoot(heads.map(headLeaf)) === seal.root;
    const problem = sealProblem(seal, this.keys) ?? (fits ? undefined : "the seal does not match what it lists");
    if (problem) throw new CorruptLogError({ stream: SEALS_STREAM, revision: seal.number }, problem);
    const before = this.current?.seal;
    if (before && seal.number > before.number + 1)
      throw badInput(`The package is not whole: it lacks seal ${before.number + 1}.`);
    const isOpening = !before && !heads && Date.parse(seal.at) < Date.parse(this.span.since);
    if (!before && !isOpening && (seal.number > 0 || !heads))
      throw badInput(`The package is not whole: its seals do not begin before ${this.span.since}.`);
    if (!isOpening) requireFollows(before, seal);
    if (!heads && !isOpening && !this.isWitnessed)
      throw badInput(`The package is not whole: it lacks the heads of seal ${seal.number}.`);
    if (heads && this.listed && !this.current?.heads) throw strayLine(number);
    this.current = { seal, heads };
    if (!heads) return;
    this.listed = { firstSeal: this.listed?.firstSeal ?? seal.number, lastSeal: seal.number };
    this.named.add(seal, heads, this.waits.current);
  }

  private async takeTimestamp({ token }: LineOf<"timestamp">, number: number): Promise<void> {
    if (!this.current) throw strayLine(number);
    this.timestamp = await checkedTimestamp(this.current.seal, token, this.checkToken);
    this.waits.stamped(Date.parse(this.timestamp.at));
  }

  private takeWitness({ hash, at }: CheckedHeader, number: number): void {
    if (!this.current?.heads?.some((head) => head[2] === hash))
      throw badInput(`The event on line ${number} is not one that the seal above it names.`);
    this.isWitnessed ||= Date.parse(at) >= Date.parse(this.span.until);
  }

  private takeOutside(header: CheckedHeader, number: number): void {
    const before = header.revision === 0 ? null : this.outside;
    if (before && before.stream !== header.stream)
      throw badInput(`Line ${number} is not the next event of its stream.`);
    checkOwnLink(before, header);
    if (isWithin(this.span, header.at)) {
      const stream = singleLine(header.stream, 100);
      throw badInput(`The package is not whole: it leaves out ${stream}, which has an event at ${header.at}.`);
    }
    this.named.settle(header);
    this.outside = header;
  }

  private takeDamaged({ stream, problem }: LineOf<"damaged">): void {
    if (!taskIdOf(stream))
      throw badInput(
        `The package is not whole: the server could not read ${singleLine(`${stream} (${problem})`, 300)}.`,
      );
    this.damaged.set(stream, problem);
    this.bundle = undefined;
  }
}
