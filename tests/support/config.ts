/** Each token is its own actor's name. */
export const TOKENS = [
  ...["admin", "viewer", "operator", "approver", "auditor"].map((role) => ({
    token: role,
    actor: role,
    roles: [role],
  })),
  { token: "second", actor: "second", roles: ["approver"] },
  { token: "relay", actor: "relay", roles: ["approver", "operator"], relay: true },
  { token: "user", actor: "user", roles: ["user"], subject: "customer-1", agents: ["agent"] },
];

const HOURS_PAST_NOON = new Date().getUTCHours() - 12;
/** A time zone in which it is about noon, so that no cap's day or month ends during a test. */
export const NOON_ZONE = `Etc/GMT${HOURS_PAST_NOON < 0 ? "" : "+"}${HOURS_PAST_NOON}`;

/** A whole config around one agent, named "agent", that has every tool. */
export function configWith({ model, tools = {}, agent = {}, models = {}, agents = {}, worker = {}, ...rest }) {
  return {
    models: { default: model, ...models },
    tools: Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, { description: name, ...tool }])),
    agents: { agent: { instructions: "Follow the script.", tools: Object.keys(tools), ...agent }, ...agents },
    auth: { tokens: TOKENS },
    worker: { drainTimeout: "100ms", ...worker },
    ...rest,
    spend: { timeZone: NOON_ZONE, ...rest.spend },
  };
}

export const SECRET = `whsec_${Buffer.alloc(24, 5).toString("base64")}`;
