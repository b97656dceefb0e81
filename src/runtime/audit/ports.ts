import type { Seal, SigningKey } from "../../domain/audit/seal.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { Redaction } from "../../domain/redaction/redaction.ts";

export interface Signer {
  /** Makes the first on first use. */
  current(): Promise<SigningKey>;
  /** Without their private halves, oldest first. */
  all(): Promise<SigningKey[]>;
  /** Makes a new key, and destroys the private half of every other. */
  rotate(): Promise<SigningKey>;
}

/** A place outside the database that keeps seals. */
export interface Anchor {
  name: string;
  /** The number of the last seal that it is known to have. */
  reached(): Promise<number | undefined>;
  /** The seal of its own that the log must hold, if it can be read back. */
  anchor?(): Promise<Seal | undefined>;
  add(seals: Seal[], signal: AbortSignal): Promise<void>;
}

export interface AuditSettings {
  sealEveryMs: number;
  witnesses: Anchor[];
  retentionMs: number | undefined;
  redaction: Redaction;
}

export interface AuditViews {
  /** The seals that name a stream, as far as the read model has come, and the number of the last that it has seen. */
  sealsOf(stream: string): Promise<{ numbers: number[]; reached: number }>;
  tasksOf(ownerRef: string, openOnly: boolean): Promise<string[]>;
  /** Those that share a task's own key, oldest first, with those that are set aside. Empty for a subject's key. */
  tasksUnder(keyRef: string): Promise<string[]>;

  /** Owners whose erasure is not finished, or whose key has come back. */
  unfinished(): Promise<string[]>;
  /** With no hold, open task or open follow-up. */
  idleSince(instant: Instant): Promise<string[]>;
  /** Returns when no read model holds what the log, as it is now, says to drop. */
  purged(): Promise<void>;
}

declare module "../tools/deployment.ts" {
  interface Deployment {
    audit: AuditSettings;
  }
}
