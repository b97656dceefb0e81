import { randomBytes } from "node:crypto";
import type pg from "pg";
import { sha256 } from "../../../domain/core/digest.ts";
import { type Json, parseJson } from "../../../domain/core/json.ts";
import { decrypt } from "../../../domain/log/encryption.ts";
import { type Owner, secretFor } from "../../../domain/log/owner.ts";
import type { Bus } from "../../../runtime/cluster/ports.ts";
import { SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import { Notifier, pause } from "../../../runtime/core/notifier.ts";
import { Topics } from "../../../runtime/core/topics.ts";
import type { Database } from "./database.ts";
import { encrypted } from "./owner-rows.ts";
import { Session } from "./session.ts";

const CHANNEL = "perdure";
/** Each topic has its own channel, so that a process gets only the hints that it has asked for. */
const channelOf = (topic: string) => (topic === HERE ? CHANNEL : `${CHANNEL}_${sha256(topic).slice(0, 16)}`);
/** `NOTIFY` for each hint would slow every commit, so hints that come close together go in one. */
const COALESCE_MS = 15;
const PROBE_MS = 5000;
/** A notice holds 8,000 bytes, once it is encrypted and in base64. */
const NOTICE_MAX_BYTES = 5800;
/** A process says that it is there at each probe. One that has heard of no other sends nothing else. */
const HERE = "here";
/** Only this first greeting is answered, so that idle processes do not each answer every other. */
const NEW = "new";
const ALONE_AFTER_MS = 3 * PROBE_MS;
const UNSENT_MAX = 10_000;

/**
 * The bus, on `LISTEN` and `NOTIFY`. This process hears its own hints at once, and not through the database. Notices are
 * encrypted, since they carry token deltas and Postgres queues them in files.
 */
export class PostgresBus implements Bus {
  private readonly topics = new Topics<Json>();
  private readonly sender = randomBytes(6).toString("hex");
  private readonly notifier = new Notifier(SYSTEM_CLOCK);
  private readonly stopping = new AbortController();
  /** Payloads as JSON, by topic. */
  private unsent = new Map<string, string[]>();
  /** A topic stays once it has been asked for, since most listeners come and go with each query. */
  private readonly wanted = new Set([HERE]);
  private client: pg.Client | undefined;
  private listening: Promise<unknown> = Promise.resolve();
  private heardAt = -Infinity;
  private session: Session | undefined;
  private sending: Promise<void> | undefined;

  private constructor(
    private readonly database: Database,
    private readonly secret: Buffer,
  ) {}

  static async open(database: Database, deployment: Owner): Promise<PostgresBus> {
    const bus = new PostgresBus(database, secretFor(deployment, "bus"));
    bus.session = await Session.open(database, {
      everyMs: PROBE_MS,
      tick: (client) => bus.inTurn(() => bus.greet(client, HERE)),
      open(client) {
        bus.client = client.on("notification", ({ payload }) => bus.hear(payload));
        bus.listening = Promise.resolve();
        return bus.listen(client, [...bus.wanted]).then(() => bus.inTurn(() => bus.greet(client, NEW)));
      },
    });
    bus.sending = bus.send();
    return bus;
  }

  publish(topic: string, payload: Json = null): void {
    this.topics.emit(topic, payload);
    if (this.isAlone) return;
    const waiting = this.unsent.get(topic) ?? [];
    const text = JSON.stringify(payload);
    if (waiting.length < UNSENT_MAX && !(payload === null && waiting.includes(text))) waiting.push(text);
    this.unsent.set(topic, waiting);
    this.notifier.notify();
  }

  on(topic: string, listener: (payload: Json) => void): () => void {
    // If this fails, so does the connection, and the next one listens to them all.
    if (!this.wanted.has(topic) && this.client) this.listen(this.client, [topic]).catch(() => {});
    this.wanted.add(topic);
    return this.topics.on(topic, listener);
  }

  async close(): Promise<void> {
    this.stopping.abort();
    await Promise.all([this.session?.close(), this.sending]);
  }

  private get isAlone(): boolean {
    return performance.now() - this.heardAt > ALONE_AFTER_MS;
  }

  /** A connection takes one statement at a time. */
  private inTurn(statement: () => Promise<unknown>): Promise<unknown> {
    this.listening = this.listening.then(statement, statement);
    return this.listening;
  }

  private listen(client: pg.Client, topics: string[]): Promise<unknown> {
    return this.inTurn(() => client.query(topics.map((topic) => `listen ${channelOf(topic)}`).join(";")));
  }

  private greet(client: pg.Client, greeting: string): Promise<unknown> {
    return client.query(`select pg_notify('${CHANNEL}', $1)`, [
      this.encrypted(JSON.stringify([this.sender, greeting])),
    ]);
  }

  private encrypted(notice: string): string {
    return encrypted(this.secret, CHANNEL, Buffer.from(notice)).toString("base64");
  }

  private hear(notice = ""): void {
    const parsed = parseJson(decrypt(this.secret, CHANNEL, Buffer.from(notice, "base64"))?.toString() ?? "");
    if (!Array.isArray(parsed) || parsed[0] === this.sender) return;
    const wasAlone = this.isAlone;
    this.heardAt = performance.now();
    if (wasAlone || parsed[1] === NEW) this.publish(HERE);
    for (const payload of parsed.slice(2)) this.topics.emit(String(parsed[1]), payload);
  }

  /** One statement at a time, so the hints of a topic arrive in order. */
  private async send(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      await this.notifier.wait(Infinity, signal);
      const notices = [...this.unsent].flatMap(([topic, payloads]) =>
        packed(payloads).map((some) => ({ topic, text: `["${this.sender}",${JSON.stringify(topic)},${some}]` })),
      );
      this.unsent = new Map();
      if (notices.length === 0) continue;
      const values = [notices.map(({ topic }) => channelOf(topic)), notices.map(({ text }) => this.encrypted(text))];
      await this.database
        .query("select pg_notify(channel, text) from unnest($1::text[], $2::text[]) given (channel, text)", values)
        .catch(() => {});
      await pause(SYSTEM_CLOCK, COALESCE_MS, signal);
    }
  }
}

function packed(hints: string[]): string[][] {
  const notices: string[][] = [];
  let room = 0;
  for (const hint of hints) {
    const bytes = Buffer.byteLength(hint) + 1;
    if (bytes > room) {
      notices.push([]);
      room = NOTICE_MAX_BYTES;
    }
    notices.at(-1)?.push(hint);
    room -= bytes;
  }
  return notices;
}
