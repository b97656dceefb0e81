import type { Seal, SigningKey } from "../../domain/audit/seal.ts";
import type { TokenCheck } from "../../domain/audit/timestamp.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { Redaction } from "../../domain/redaction/redaction.ts";

export interface Signer {
  /** The key that signs new seals. The first is made on first use. */
  current(): Promise<SigningKey>;
  /** Every key without its private half, oldest first. */
  all(): Promise<SigningKey[]>;
  /** Makes a new key, and destroys the private half of every other. */
  rotate(): Promise<SigningKey>;
  /** Notes, where only the master key can change it, that the log's cut-over to MACs is past. */
  requireMacs(): Promise<void>;
  requiresMacs(): Promise<boolean>;
}

/** A place outside the database that keeps seals. */
export interface Anchor {
  name: string;
  /** The number of the last seal that it is known to have. */
  reached(): Promise<number | undefined>;
  /** The latest seal that it keeps, which the log must hold too. Not every anchor can be read back. */
  latest?(): Promise<Seal | undefined>;
  add(seals: Seal[], signal: AbortSignal): Promise<void>;
}

/** An RFC 3161 timestamp authority. */
export interface Authority {
  /** The least time between two of the scheduler's requests. */
  everyMs: number;
  /** Gives a token over these bytes, which is the answer to this very request. It checks nothing else. */
  stamp(bytes: Buffer, signal: AbortSignal): Promise<Buffer>;
}

export interface VerifySchedule {
  cron: string;
  timeZone: string;
  /** Each run checks one of this many parts of what is old. */
  parts: number;
}

export interface AuditSettings {
  sealEveryMs: number;
  anchors: Anchor[];
  authority: Authority | undefined;
  checkToken: TokenCheck;
  verify: VerifySchedule | undefined;
  retentionMs: number | undefined;
  redaction: Redaction;
}

export interface AuditViews {
  /** The seals that name a stream, as far as the read model has come, and the number of the last that it has seen. */
  sealsOf(stream: string): Promise<{ numbers: number[]; reached: number }>;
  tasksOf(ownerRef: string, openOnly: boolean): Promise<string[]>;
  /** The tasks that share a task's own key, oldest first, also damaged ones. Empty for a subject's key. */
  tasksUnder(keyRef: string): Promise<string[]>;

  /** How many of a tenant's subjects are under a legal hold, and the damaged streams that may hide more holds. */
  heldIn(tenantRef: string): Promise<{ held: number; unreadable: string[] }>;
  hasEvents(tenantRef: string): Promise<boolean>;
  /** Owners whose erasure is not finished, or whose key has come back. */
  unfinished(): Promise<string[]>;
  /** The subjects that have been idle since then, and have no legal hold, open task or open follow-up. */
  idleSince(instant: Instant): Promise<string[]>;
  /** Returns when no read model holds what the log, as it is now, says to drop. */
  purged(): Promise<void>;
}

declare module "../tools/deployment.ts" {
  interface Deployment {
    audit: AuditSettings;
  }
}
