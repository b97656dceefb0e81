import type { Notice } from "../notifications/notification.ts";
import type { TriggerEvent } from "./events.ts";
import type { Trigger } from "./state.ts";

export function triggerPausedNotice(
  name: string,
  tenantRef: string | null,
  { rules }: Trigger,
  { revision, data, content }: Extract<TriggerEvent, { type: "TriggerPaused" }>,
): Notice {
  return {
    topic: "paused",
    type: "trigger.paused",
    key: `${name} paused ${revision}`,
    summary: `The trigger ${name} ${data.cause === "failures" ? "kept failing, and has paused itself" : "was paused"}.`,
    details: { trigger: name, agent: rules.agent, ...data },
    subjectRef: rules.subjectRef,
    ...(tenantRef && { keyRef: tenantRef }),
    text: content?.message ?? null,
  };
}
