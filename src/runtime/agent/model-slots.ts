import type { PendingEffect } from "../worker/unit-of-work.ts";

export interface SlotAsker {
  isUrgent: boolean;
  tenantRef: string | null;
}

export interface ModelSlots {
  /** Runs the work once fewer than `limit` requests to that model are under way, in all processes together. */
  hold<T>(model: string, limit: number, signal: AbortSignal, work: () => Promise<T>, asker: SlotAsker): Promise<T>;
}

/**
 * One run's slot for a model with limited `concurrency`. The slot is acquired before the request is decided on, so that
 * limits are checked just before sending, and every request in the log is one that may be billed.
 */
export class ModelSlot {
  private acquired: { model: string; release(): void; wasOffered: boolean } | undefined;
  private stopWaiting: (() => void) | undefined;

  constructor(private readonly slots: ModelSlots) {}

  isAcquiredFor(model: string): boolean {
    return this.acquired?.model === model;
  }

  /** Gives a job that reports once the slot has been acquired. */
  wait(model: string, limit: number, asker: SlotAsker): PendingEffect["perform"] {
    return async (abort, report) => {
      const leaving = new AbortController();
      this.stopWaiting = () => leaving.abort();
      const signal = AbortSignal.any([abort, leaving.signal]);
      const keep = () =>
        new Promise<void>((release) => {
          if (abort.aborted) return release();
          const acquired = { model, release, wasOffered: false };
          this.acquired = acquired;
          report(
            () => [],
            () => {
              acquired.wasOffered = true;
            },
          );
        });
      await this.slots.hold(model, limit, signal, keep, asker).catch((error) => {
        if (!signal.aborted) throw error;
        if (!abort.aborted) report(() => []);
      });
    };
  }

  /** Hands the slot over to the request that is being sent, and returns the function that releases it. */
  take(): (() => void) | undefined {
    const release = this.acquired?.release;
    this.acquired = undefined;
    return release;
  }

  release(): void {
    this.take()?.();
  }

  /** Called after each unit of work. It releases a slot that the unit could have used and did not. */
  releaseIfUnused(wantsModel: () => boolean): void {
    if (this.acquired?.wasOffered) this.release();
    if (this.stopWaiting && !wantsModel()) this.stopWaiting();
  }
}
