import { taskStream } from "../../domain/log/streams.ts";
import { tenantOfRef } from "../../domain/log/tenant.ts";
import type { KeyStore } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import type { AuditViews } from "./ports.ts";

/** What a refused request was after. Either may be something that does not exist. */
interface Aim {
  /** A task's id, or a call's. */
  target: string | null;
  tenant: string | undefined;
}

/**
 * The tenant whose trail gets the refusal of a caller who may name any. That is none if it has no events, since the
 * refusal would make a tenant of a mistyped name.
 */
export async function tenantAimedAt(
  { log, keyring, audit }: { log: Log; keyring: KeyStore; audit: AuditViews },
  boundTo: string | null,
  { target, tenant }: Aim,
): Promise<string | null> {
  const named = tenant === undefined ? undefined : (await keyring.tenantNamed(tenant))?.ref;
  const ref = boundTo ?? named ?? (target && tenantOfRef(await log.whose(taskStream(target.replace(/\..*/, "")))));
  return ref && (await audit.hasEvents(ref)) && !(await log.isErased({ subjectRef: ref })) ? ref : null;
}
