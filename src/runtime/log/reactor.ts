import { hasCode } from "../../domain/core/errors.ts";
import type { Instant } from "../../domain/core/time.ts";
import { decodeHeader } from "../../domain/log/envelope.ts";
import type { Job } from "../cluster/scheduler.ts";
import type { Logger } from "../core/logger.ts";
import type { Position, StoredEvent } from "./event-store.ts";
import type { Log } from "./log.ts";

/** Something that follows from events of these types. It must be safe to do twice. */
export interface Reaction {
  types: readonly string[];
  react(stored: StoredEvent): Promise<void>;
}

/**
 * How far a job has read the log. After the log has moved to another store, the position is `START` again, and events
 * from before `since` have been handled already.
 */
export interface Cursor {
  read(): Promise<{ position: Position; since: Instant }>;
  write(position: Position): Promise<void>;
}

const PAGE_EVENTS = 500;

/** Reacts to each event at least once. It is no projection, so a rebuild repeats none of this. */
export function reactorJob(
  { log, logger }: { log: Log; logger: Logger },
  cursor: Cursor,
  wanted: () => Promise<Reaction[]>,
): Job {
  const reactTo = (stored: StoredEvent, { react }: Reaction) =>
    react(stored).catch((err) => {
      if (hasCode(err, "UNAVAILABLE")) throw err;
      logger.error({ stream: stored.stream, revision: stored.revision, err }, "Cannot react to an event");
    });
  return {
    name: "react to the log",
    async run(signal) {
      const head = await log.head();
      let { position, since } = await cursor.read();
      if (position >= head) return;
      // Asked after the head, so that whatever was set up before an event hears of it.
      const reactions = await wanted();
      if (reactions.length === 0) return cursor.write(head);
      const selection = { types: reactions.flatMap(({ types }) => types) };
      while (position < head && !signal.aborted) {
        const events = (await log.readAll(position, PAGE_EVENTS, selection)).filter((event) => event.position <= head);
        for (const stored of events) {
          const interested = reactions.filter(({ types }) => types.includes(stored.type));
          const header = interested.length > 0 && (await log.unlessDamaged(async () => decodeHeader(stored)));
          if (!header || Date.parse(header.at) < since) continue;
          for (const reaction of interested) await reactTo(stored, reaction);
        }
        position = events.at(-1)?.position ?? head;
        await cursor.write(position);
      }
    },
  };
}
