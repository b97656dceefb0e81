/** What events and tool calls can be grouped by. */
export const DIMENSIONS = [
  "AGENT",
  "AGENT_VERSION",
  "MODEL",
  "TOOL",
  "EFFECT",
  "TYPE",
  "STATUS",
  "ACTOR",
  "DAY",
  "TENANT",
] as const;
export type Dimension = (typeof DIMENSIONS)[number];
