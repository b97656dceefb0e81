import type { EventRef } from "../../domain/log/envelope.ts";
import { taskStream } from "../../domain/log/streams.ts";
import type { Task } from "../../domain/task/task.ts";
import { baseOf } from "../../domain/task/task.ts";
import type { Log } from "../log/log.ts";

/** An answer that took this long says nothing, since the process may have been frozen after it was read. */
const ANSWER_MS = 2000;

/** Asks whether others have appended to tasks' streams. All who ask during one read share the next. */
export class StreamChecks {
  private asked: EventRef[] = [];
  private reading: Promise<unknown> = Promise.resolve();
  private next: Promise<boolean[] | undefined> | undefined;

  constructor(private readonly log: Pick<Log, "continuesPast" | "clock">) {}

  /** Whether the task is known to have had no later event when this was called. It never rejects. */
  async isLatest(task: Task): Promise<boolean> {
    const index = this.asked.push({ stream: taskStream(task.id), revision: task.revision - (baseOf(task) ?? 0) }) - 1;
    this.next ??= this.reading.then(() => this.read());
    return (await this.next)?.[index] === false;
  }

  private async read(): Promise<boolean[] | undefined> {
    const { clock } = this.log;
    const [asked, began] = [this.asked, clock.elapsedMs()];
    [this.asked, this.next] = [[], undefined];
    const reading = this.log.continuesPast(asked).catch(() => undefined);
    this.reading = reading;
    const answers = await reading;
    return clock.elapsedMs() - began < ANSWER_MS ? answers : undefined;
  }
}
