/** Revisions of a stream, with both ends. */
export interface Stretch {
  from: number;
  upTo: number;
}

/** The stretches of one stream in which a list has no item. Events never change, so none need be read for it twice. */
export class Gaps {
  private stretches: Stretch[] = [];

  add(gap: Stretch): void {
    const touches = ({ from, upTo }: Stretch) => from <= gap.upTo + 1 && upTo >= gap.from - 1;
    const joined = [gap, ...this.stretches.filter(touches)];
    this.stretches = [
      ...this.stretches.filter((each) => !touches(each)),
      { from: Math.min(...joined.map(({ from }) => from)), upTo: Math.max(...joined.map(({ upTo }) => upTo)) },
    ];
  }

  /** Cuts a stretch into pieces of at most that size, from either end, and passes over the gaps. */
  *piecesOf({ from, upTo }: Stretch, size: number, backward: boolean): Generator<Stretch> {
    while (from <= upTo) {
      const next = backward ? upTo : from;
      const gap = this.stretches.find((each) => each.from <= next && next <= each.upTo);
      const piece =
        gap ??
        (backward ? { from: Math.max(from, upTo - size + 1), upTo } : { from, upTo: Math.min(upTo, from + size - 1) });
      if (!gap) yield piece;
      if (backward) upTo = piece.from - 1;
      else from = piece.upTo + 1;
    }
  }
}
