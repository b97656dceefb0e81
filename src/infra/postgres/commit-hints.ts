import { randomUUID } from "node:crypto";
import { Topics } from "../../runtime/async/topics.ts";
import type { Database } from "./database.ts";
import { Session } from "./session.ts";

const CHANNEL = "perdure_log";
const COALESCE_MS = 20;
const PROBE_MS = 5000;

/** Tells readers in every process that the log may have grown. A hint can be lost, so readers also poll. */
export class CommitHints {
  private readonly topics = new Topics<void>();
  private readonly sender = randomUUID();
  private session: Session | undefined;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly database: Database) {}

  async open(): Promise<void> {
    this.session = await Session.open(this.database, {
      everyMs: PROBE_MS,
      tick: (client) => client.query("select"),
      open: async (client) => {
        client.on("notification", ({ payload }) => payload !== this.sender && this.topics.emit(CHANNEL));
        await client.query(`listen ${CHANNEL}`);
        this.topics.emit(CHANNEL);
      },
    });
  }

  on(listener: () => void): () => void {
    return this.topics.on(CHANNEL, listener);
  }

  /** `NOTIFY` inside each commit would slow every append, so one is sent afterwards for many. */
  readonly announce = (): void => {
    this.topics.emit(CHANNEL);
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.database.query("select pg_notify($1, $2)", [CHANNEL, this.sender]).catch(() => {});
    }, COALESCE_MS);
  };

  async close(): Promise<void> {
    clearTimeout(this.timer);
    await this.session?.close();
  }
}
