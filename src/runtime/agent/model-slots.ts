import type { PendingEffect } from "../worker/unit-of-work.ts";

export interface ModelSlots {
  /** Runs the work once fewer than `limit` requests to that model are under way, in all processes together. */
  hold<T>(model: string, limit: number, signal: AbortSignal, work: () => Promise<T>, urgent: boolean): Promise<T>;
}

/**
 * One run's place among the requests to a model that has a `concurrency`. The slot is won before the request is decided
 * on, so limits are checked as they stand when it is sent, and a request in the log is one that may be billed.
 */
export class ModelSlot {
  private acquired: { model: string; release(): void; wasOffered: boolean } | undefined;
  private stopWaiting: (() => void) | undefined;

  constructor(private readonly slots: ModelSlots) {}

  isAcquiredFor(model: string): boolean {
    return this.acquired?.model === model;
  }

  /** A job that ends when the slot has been won. */
  wait(model: string, limit: number, isUrgent: boolean): PendingEffect["perform"] {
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
      await this.slots.hold(model, limit, signal, keep, isUrgent).catch((error) => {
        if (!signal.aborted) throw error;
        if (!abort.aborted) report(() => []);
      });
    };
  }

  /** For the request that is being sent. Gives the function that releases the slot. */
  take(): (() => void) | undefined {
    const release = this.acquired?.release;
    this.acquired = undefined;
    return release;
  }

  release(): void {
    this.take()?.();
  }

  /** After each unit of work. One that could have used the slot and made no request does not need it. */
  releaseIfUnused(wantsModel: boolean): void {
    if (this.acquired?.wasOffered) this.release();
    if (!wantsModel) this.stopWaiting?.();
  }
}
