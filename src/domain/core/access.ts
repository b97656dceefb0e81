export const ROLES = ["user", "viewer", "operator", "approver", "auditor", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** `admin` is not listed here, because it has every permission. */
const ROLES_BY_PERMISSION = {
  /** Read a task's status and messages. A `user` has this for its own tasks only. */
  follow: ["user", "viewer", "operator", "approver", "auditor"],
  /** Read the rest of a task: events, prompts, tool calls, errors and budgets. */
  inspect: ["viewer", "operator", "approver", "auditor"],
  /** Start, message and cancel tasks. A `user` has this for its own tasks only. */
  converse: ["user", "operator"],
  /** Read memories. */
  recall: ["operator", "auditor"],
  steer: ["operator"],
  decide: ["approver"],
  /** Read the whole log, verify it and export. */
  audit: ["auditor"],
  administer: [],
} satisfies Record<string, Role[]>;
export type Permission = keyof typeof ROLES_BY_PERMISSION;

export function rolesWith(permission: Permission): Role[] {
  return [...ROLES_BY_PERMISSION[permission], "admin"];
}

export function hasPermission(roles: readonly Role[], permission: Permission): boolean {
  return rolesWith(permission).some((role) => roles.includes(role));
}

export const PERMISSIONS = Object.keys(ROLES_BY_PERMISSION) as Permission[];

/** The identity and rights that one token grants. */
export interface Grant {
  token: string;
  actor: string;
  roles: Role[];
  /** Whether the token may name a person that it acts for. */
  relay: boolean;
  /** The only tenant in which the roles hold. Without one, they hold in all. */
  tenant?: string | undefined;
  /** The subject whose tasks a `user` sees. It defaults to the actor's name. */
  subject?: string;
  /** The agents that a `user` may use. */
  agents?: string[];
}
