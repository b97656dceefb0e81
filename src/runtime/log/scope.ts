import { tenantOfRef } from "../../domain/log/tenant.ts";

/** The part of the data that a caller or a worker is given. To whoever holds it, nothing else exists. */
export interface Scope {
  /** Null stands for the data that belongs to no tenant. */
  tenantRef: string | null;
  /** Narrows it to one person's data. */
  user?: EndUser;
}

export interface EndUser {
  name: string;
  /** The agents whose tasks and memories the person may see. */
  agents: readonly string[];
  /** The person's reference as a subject. There is none until something is stored about them. */
  ref(): Promise<string | undefined>;
}

/** Whether the scope has what that owner owns. With no scope, all is within reach. */
export async function covers(scope: Scope | undefined, ownerRef: string | null): Promise<boolean> {
  if (!scope) return true;
  return tenantOfRef(ownerRef) === scope.tenantRef && (!scope.user || ownerRef === (await scope.user.ref()));
}
