/**
 * Work that the runtime does for an agent is a task like any other. It runs a helper, whose name is the agent's, a
 * colon and the kind of work. No configured name has a colon.
 */
export const helperName = (agent: string, work: string): string => `${agent}:${work}`;

export const isHelper = (agent: string): boolean => agent.includes(":");

/** The agent that pays for a task: for a helper, the agent that it works for. */
export const payingAgent = (agent: string): string => agent.replace(/:.*/, "");
