import { type Redaction, type Scrub, scrubOf } from "./redaction.ts";

/** How much earlier text a match may depend on, as one with a lookbehind does. */
const CONTEXT_CHARS = 256;
/** Once this much is held back, it is no longer examined for each piece, and waits for the end. */
const HELD_MAX_CHARS = 16 * 1024;

/** Redacts a text that comes in pieces. What may be the beginning of a match is held back until that is known. */
export class StreamRedaction {
  private readonly scrub: Scrub;
  private context = "";
  private held = "";

  constructor(private readonly redaction: Redaction) {
    this.scrub = scrubOf(redaction);
  }

  /** Gives what can be shown now. */
  add(piece: string): string {
    const isStuck = this.held.length > HELD_MAX_CHARS;
    this.held += piece;
    if (isStuck) return "";
    const length = this.redaction.pending(this.held);
    const scrubbed = this.scrub(this.context + this.held.slice(0, length));
    // The cut may lie within a match that is already whole.
    const isClean = length === this.held.length || this.scrub(this.context + this.held).startsWith(scrubbed);
    return isClean ? this.release(length, scrubbed) : "";
  }

  /** Gives the rest, once the text is whole. */
  end(): string {
    return this.release(this.held.length, this.scrub(this.context + this.held));
  }

  private release(length: number, scrubbed: string): string {
    const shown = this.scrub(this.context);
    let common = 0;
    while (common < shown.length && shown[common] === scrubbed[common]) common++;
    this.context = (this.context + this.held.slice(0, length)).slice(-CONTEXT_CHARS);
    this.held = this.held.slice(length);
    return scrubbed.slice(common);
  }
}
