import { tenantOfRef } from "../../domain/log/tenant.ts";
import { isSubject } from "./keyring.ts";
import type { Log } from "./log.ts";

const topicOf = (tenantRef: string | null, name: string) => `subject ${tenantRef} ${name.toWellFormed()}`;

/**
 * The subject that a subscription is about. It has no reference until something is stored about it, and is recognised by
 * its name until then. The reference is kept once found, since an erasure takes the name and must still be told.
 */
export class FollowedSubject {
  ref: string | undefined;
  /** What `nameTopic` gives for this subject. */
  readonly topic: string;

  /** By default the name is looked up in the log's keyring. */
  constructor(
    log: Log,
    name: string,
    private readonly find = async () => (await log.keyring.byName(name))?.ref,
  ) {
    this.topic = topicOf(log.tenantRef, name);
  }

  async lookUp(): Promise<string | undefined> {
    this.ref ??= await this.find();
    return this.ref;
  }
}

/** Stands for an owner's name and tenant. Undefined for an owner that is not a subject, or has been erased. */
export async function nameTopic(log: Log, ref: string): Promise<string | undefined> {
  const owner = await log.keyring.byRef(ref);
  return isSubject(owner) ? topicOf(tenantOfRef(ref), owner.name) : undefined;
}
