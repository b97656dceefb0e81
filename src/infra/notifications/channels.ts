import { isoTime } from "../../domain/core/time.ts";
import type { Notification } from "../../domain/notifications/notification.ts";
import type { Channel } from "../../runtime/notifications/sender.ts";
import { exchange, webhookPolicy } from "../http/exchange.ts";
import { standardSignature } from "../http/signatures.ts";

interface Receiver {
  url: string;
  secret?: string;
  headers: Record<string, string>;
  format: "standard" | "slack";
}

/** Posts to one address, signed if there is a secret. The id is the same on each attempt. */
export function channelTo({ url, secret, headers, format }: Receiver): Channel["send"] {
  const address = new URL(url);
  const policy = webhookPolicy(address, headers);
  return async (id, notification, now, signal) => {
    const body = JSON.stringify((format === "slack" ? slackBody : standardBody)(notification));
    const timestamp = String(Math.floor(now / 1000));
    const sent = {
      "Content-Type": "application/json",
      "webhook-id": id,
      "webhook-timestamp": timestamp,
      ...(secret && { "webhook-signature": standardSignature(secret, id, timestamp, body) }),
    };
    await exchange({ method: "POST", url: address, headers: sent, body }, policy, signal);
  };
}

function standardBody({ type, queuedAt, summary, details, text }: Notification) {
  return { type, timestamp: isoTime(queuedAt), data: { ...details, summary, ...(text !== null && { text }) } };
}

/** Slack reads `<!channel>` and `<url|label>` as commands, so these three characters are escaped. */
function slackBody({ summary, details, text }: Notification) {
  const call = typeof details.toolCallId === "string" && `Tool call: ${details.toolCallId}`;
  const tenant = typeof details.tenant === "string" && `Tenant: ${details.tenant}`;
  const plain = [summary, tenant, call, text].filter(Boolean).join("\n").toWellFormed();
  return {
    text: plain.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
    mrkdwn: false,
    unfurl_links: false,
  };
}
