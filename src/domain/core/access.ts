export const ROLES = ["user", "viewer", "operator", "approver", "auditor", "admin"] as const;
export type Role = (typeof ROLES)[number];

/** The roles that hold each permission, beside `admin`, which holds them all. */
const HOLDERS = {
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
export type Permission = keyof typeof HOLDERS;

export function holdersOf(permission: Permission): Role[] {
  return [...HOLDERS[permission], "admin"];
}

export function may(roles: readonly Role[], permission: Permission): boolean {
  return holdersOf(permission).some((role) => roles.includes(role));
}

export const PERMISSIONS = Object.keys(HOLDERS) as Permission[];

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
