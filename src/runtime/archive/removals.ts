import { SYSTEM_CLOCK } from "../core/clock.ts";
import { pause } from "../core/notifier.ts";
import { type ListedSegment, REMOVAL_DELAY_MS } from "./ports.ts";
import type { Round } from "./round.ts";

/** Takes the events of logged segments out of the hot store, each once every reader knows of it. */
export class Removals {
  private readonly waiting: { listed: ListedSegment; from: number }[] = [];

  constructor(private readonly round: Round) {}

  /** Takes over what an earlier round logged and left. The archive may have lost a segment since, so each is read again. */
  async resume(): Promise<void> {
    const { round } = this;
    const reader = round.files.reader(round.settings.objects);
    for (const listed of await round.work.unfinished()) {
      if (listed.disposedBy !== null) continue;
      await round.goOn();
      await round.unlessBad(listed.segment, async () => {
        await reader.check(await round.archiveLog.recordOf(listed), await round.signer.all());
        this.wait(listed);
      });
    }
  }

  /** Takes a segment that has just been checked and logged. */
  async add(id: string): Promise<void> {
    const listed = (await this.round.work.unfinished()).find(({ segment }) => segment === id);
    if (listed) this.wait(listed);
    while ((this.waiting[0]?.from ?? Infinity) <= SYSTEM_CLOCK.elapsedMs()) await this.removeNext();
  }

  async finish(): Promise<void> {
    while (this.waiting.length > 0) await this.removeNext();
  }

  private wait(listed: ListedSegment): void {
    this.waiting.push({ listed, from: SYSTEM_CLOCK.elapsedMs() + REMOVAL_DELAY_MS });
  }

  private async removeNext(): Promise<void> {
    const { archiveLog, hot, work } = this.round;
    const next = this.waiting.shift();
    if (!next) return;
    await pause(SYSTEM_CLOCK, next.from - SYSTEM_CLOCK.elapsedMs());
    const { pieces, last } = await archiveLog.recordOf(next.listed);
    const lasts = pieces.map(([stream, , revision]) => ({ stream, revision }));
    await hot.truncate(lasts, last);
    await work.finish(next.listed);
  }
}
