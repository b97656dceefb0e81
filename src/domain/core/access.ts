export const ROLES = ["user", "viewer", "operator", "approver", "auditor", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** The roles that hold each permission, beside `admin`, which holds them all. */
const ROLES_BY_PERMISSION = {
  /** A task's status and messages. A `user` has this for its own tasks only. */
  follow: ["user", "viewer", "operator", "approver", "auditor"],
  /** All the rest of a task: events, prompts, tool calls, errors and budgets. */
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

/** What one token stands for. */
export interface Grant {
  token: string;
  actor: string;
  roles: Role[];
  /** May name the person that it acts for. */
  relay: boolean;
  /** For a `user`: whose tasks it sees. The actor's name when left out. */
  subject?: string;
  /** For a `user`: the agents that it may use. */
  agents?: string[];
}
