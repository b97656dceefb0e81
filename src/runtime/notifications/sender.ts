import { verificationEvents } from "../../domain/audit/verification.ts";
import { sha256 } from "../../domain/core/digest.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { asText, truncate } from "../../domain/core/text.ts";
import type { Instant } from "../../domain/core/time.ts";
import { ownerRefOf } from "../../domain/log/owner.ts";
import { taskIdOf } from "../../domain/log/streams.ts";
import { tenantOf, tenantOfStream } from "../../domain/log/tenant.ts";
import { capNotice, NOTIFYING_EVENTS, noticesOf, verificationNotice } from "../../domain/notifications/notices.ts";
import {
  evolveNotification,
  type Notice,
  type Notification,
  notificationEvents,
  notificationStream,
  recordAttempt,
} from "../../domain/notifications/notification.ts";
import { isLive } from "../../domain/task/fork.ts";
import type { AgentReader } from "../agent/reader.ts";
import { RunningJobs } from "../cluster/running-jobs.ts";
import { type Job, SCHEDULER, TICK_MS } from "../cluster/scheduler.ts";
import type { Clock } from "../core/clock.ts";
import { withDeadline } from "../core/deadline.ts";
import type { Logger } from "../core/logger.ts";
import { Aggregates } from "../log/aggregates.ts";
import type { StoredEvent } from "../log/event-store.ts";
import type { Log } from "../log/log.ts";
import type { Reaction } from "../log/reactor.ts";
import type { SpendCaps } from "../spend/guard.ts";
import type { Deployment } from "../tools/deployment.ts";

export interface Channel {
  topics: readonly Notice["topic"][];
  /** The agents whose notices the channel gets, or null for all agents. */
  agents: readonly string[] | null;
  /** Whether it may be sent what people, models and tools wrote. */
  withText: boolean;
  /** Throws unless the receiver has taken it. */
  send(id: string, notification: Notification, now: Instant, signal: AbortSignal): Promise<void>;
}

interface NotificationSenderDeps {
  log: Log;
  reader: AgentReader;

  deployment: () => Deployment;
  spend: SpendCaps;
  logger: Logger;
  clock: Clock;
}

const SEND_MS = 15_000;
const TEXT_MAX_BYTES = 2500;

/** Each notice to each channel is a stream with a derived id, so it is queued once and sent until it is taken. */
export class NotificationSender {
  private readonly notifications: Aggregates<typeof notificationEvents, Notification>;

  constructor(private readonly deps: NotificationSenderDeps) {
    this.notifications = new Aggregates(deps, {
      catalog: notificationEvents,
      evolve: evolveNotification,
      encryptedFor: (notification) => ownerRefOf(notification),
    });
  }

  find(id: string): Promise<Notification | undefined> {
    return this.notifications.load(notificationStream(id));
  }

  get hasChannels(): boolean {
    return this.deps.deployment().channels.size > 0;
  }

  reactions(): Reaction[] {
    const { log, reader } = this.deps;
    if (!this.hasChannels) return [];
    const ofTask = async (stored: StoredEvent) => {
      const event = await log.openTaskEvent(stored);
      if (event.type === "ToolCallAssessed" && !event.data.approval) return;
      const task = await reader.require(taskIdOf(stored.stream) ?? "");
      if (!isLive(task)) return;
      const reply = event.type === "TaskCompleted" ? asText(await reader.answer(task)) : null;
      for (const notice of noticesOf(event, task, reply)) await this.queue(notice);
    };
    // The job for caps looks only at the deployment's, since there may be thousands of tenants.
    const ofSkippedRun = async (stored: StoredEvent) => {
      const tenantRef = tenantOfStream(stored.stream);
      const cap = tenantRef && (await this.deps.spend.reached({ agent: "", tenantRef }));
      if (cap) await this.queue(capNotice(cap));
    };
    const ofVerification = async (stored: StoredEvent) => {
      const { data, content } = await log.open(verificationEvents, stored);
      if (!data.ok) await this.queue(verificationNotice(data, content?.problems ?? []));
    };
    return [
      { types: ["LogVerified"], react: ofVerification },
      { types: NOTIFYING_EVENTS, react: ofTask },
      { types: ["TriggerSkipped"], react: ofSkippedRun },
    ];
  }

  /** A cap stops scheduled runs even if no task is left to log that it was reached, so a job checks for it. */
  capsJob(): Job {
    return {
      name: "tell of spent caps",
      run: async () => {
        for (const cap of this.hasChannels ? await this.deps.spend.capUsage() : []) {
          if (cap.spent >= cap.limit) await this.queue(capNotice(cap));
        }
      },
    };
  }

  /** `due` gives a few notifications for each channel, so that a channel which is down delays no other. */
  job(due: (now: Instant) => Promise<string[]>): Job {
    const runningJobs = new RunningJobs(this.deps);
    return {
      name: "send notifications",
      everyMs: 2 * TICK_MS,
      overlaps: true,
      run: async (abort) =>
        Promise.all(
          (await due(this.deps.clock.now())).map((id) =>
            runningJobs.run(`notification ${id}`, () => this.send(id, abort)),
          ),
        ),
    };
  }

  async queue({ topic, key, text, ...data }: Notice): Promise<void> {
    const { agent } = data.details;
    const tenantRef = tenantOf(data);
    for (const [channel, { topics, agents, withText }] of this.deps.deployment().channels) {
      if (!topics.includes(topic) || (agents && agent !== null && !agents.includes(agent))) continue;
      const content = withText && text ? { text: truncate(text, TEXT_MAX_BYTES) } : null;
      const stream = notificationStream(
        sha256(JSON.stringify([channel, key, ...(tenantRef === null ? [] : [tenantRef])])).slice(0, 32),
      );
      await this.notifications.execute(stream, SCHEDULER, (existing) =>
        existing ? [] : [{ type: "NotificationQueued", data: { ...data, channel }, content }],
      );
    }
  }

  private async send(id: string, abort: AbortSignal): Promise<void> {
    const { deployment, clock, logger } = this.deps;
    const notification = await this.find(id);
    if (!notification || (notification.dueAt ?? Infinity) > clock.now()) return;
    const channel = deployment().channels.get(notification.channel);
    // A tenant's name is erased with it, so it is not stored.
    const tenantRef = tenantOf(notification);
    const tenant = tenantRef && ((await this.deps.log.tenantName(tenantRef)) ?? "(erased)");
    const sent = tenant === null ? notification : { ...notification, details: { ...notification.details, tenant } };
    const failure = channel
      ? await withDeadline(clock, SEND_MS, abort, (signal) => channel.send(id, sent, clock.now(), signal)).then(
          () => undefined,
          messageOf,
        )
      : "The channel is no longer in the config.";
    if (failure !== undefined && abort.aborted) return;
    const { state } = await this.notifications.execute(notificationStream(id), SCHEDULER, (each = notification, at) =>
      recordAttempt(each, failure, at),
    );
    if (state?.status === "ABANDONED")
      logger.warn({ notification: id, channel: state.channel }, "A notification was given up");
  }
}

declare module "../tools/deployment.ts" {
  interface Deployment {
    channels: ReadonlyMap<string, Channel>;
  }
}
