import { recordAbandoned } from "../../domain/agent/billing.ts";
import { planRetry } from "../../domain/agent/model-requests.ts";
import { entryOf } from "../../domain/agent/request/relayed.ts";
import { NO_USAGE, type ReplyUsage } from "../../domain/agent/usage.ts";
import { redactedChat } from "../../domain/completions/chat.ts";
import {
  failureMessage,
  recordRelayedFailure,
  recordRelayedReply,
  requestRelay,
} from "../../domain/completions/commands.ts";
import { type LoggedRequest, planRelay } from "../../domain/completions/splice.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { tenantOf } from "../../domain/log/tenant.ts";
import { pausedBecause } from "../../domain/task/lifecycle.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import { workflowOf } from "../../domain/workflows/state.ts";
import type { ModelCredentials } from "../agent/deployment.ts";
import { chargeOf, holdIfUnaffordable } from "../agent/model-call.ts";
import type { ModelSlots } from "../agent/model-slots.ts";
import { RelayedRequests } from "../agent/relayed-requests.ts";
import type { AgentTracer } from "../agent/tracer.ts";
import { headFor, isBadRequest, type Relayed, relay, type Upstream, upstreamsOf } from "../completions/relay.ts";
import type { Log } from "../log/log.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { PendingEffect, UnitOfWork } from "../worker/unit-of-work.ts";
import type { Execution } from "./execution.ts";
import type { ModelRequest } from "./requests.ts";

export interface ModelCallsDeps {
  log: Log;
  deployment: () => Deployment;
  slots: ModelSlots;
  tracer: AgentTracer;
  credentials: ModelCredentials;
}

/** A request may point at the texts of this many of the latest events, such as the results that it passes on. */
const QUOTABLE_EVENTS = 64;

/** Logs and sends the requests that one execution's code makes to models. */
export class ModelCalls {
  /** For a model with limited `concurrency`: the slot that a request has won, or null while it waits for one. */
  private readonly slots = new Map<ModelRequest, { model: string; release(): void } | null>();

  constructor(
    private readonly execution: Execution,
    private readonly deps: ModelCallsDeps,
  ) {}

  get awaitsSlot(): boolean {
    return this.slots.size > 0;
  }

  /** Gives back the slots that have been won and not used, since the task may not spend now. */
  releaseSlots(): void {
    for (const [request, slot] of this.slots) {
      slot?.release();
      if (slot) this.slots.delete(request);
    }
  }

  /** Logs the request and arranges for it to be sent, or else for what must come first. Returns false if it is held. */
  async plan(unit: UnitOfWork, request: ModelRequest): Promise<boolean> {
    if (this.slots.get(request) === null) return true;
    const chain = this.upstreamsFor(unit, request);
    if (!chain) return false;
    const upstream = chain[request.retry.choice] ?? chain[0];
    const { settings, deployed } = upstream;
    if (await holdIfUnaffordable(unit, settings)) return false;
    if (deployed.concurrency && this.slots.get(request)?.model !== settings.name) {
      unit.effects.push(this.slotEffect(unit.task, request, settings.name, deployed.concurrency));
      return true;
    }
    const { log } = this.deps;
    const requests = new RelayedRequests(log, unit.task.id);
    const chat = redactedChat(request.chat, log.redaction());
    const { base, quotable } = await this.earlier(unit, request, requests);
    const { splice, prompt } = planRelay(headFor(upstream, chat, true), chat.messages.map(entryOf), base, quotable);
    requests.remember(prompt);
    const planned = { splice: { ...splice, asked: request.asked }, prompt };
    unit.apply(requestRelay(planned, settings, { attempt: request.retry.attempts + 1 }));

    const { task } = unit;
    const { revision } = task;
    const charge = chargeOf(unit);
    const { retry } = request;
    const record = ({ response, failure }: Relayed, usage: ReplyUsage, usable: number): Command => {
      // The reply's text is the code's, and no message to the task's user. Its calls are made by the code, if at all.
      if (response)
        return recordRelayedReply(
          revision,
          { ...response, usage },
          { model: settings.name, hasText: false, tools: [] },
        );
      if (!failure) return recordAbandoned(revision, usage);
      if (isBadRequest(failure)) return recordRelayedFailure(revision, settings.name, failure, usage, null);
      const rules = { retries: deployed.retries, jitter: Math.random(), usable };
      const next = planRetry({ ...retry, attempts: retry.attempts + 1 }, chain.length, failure, rules);
      return (current, moment) => {
        const events = recordRelayedFailure(
          revision,
          settings.name,
          failure,
          usage,
          next ?? { choice: 0, inMs: 0 },
        )(current, moment);
        const pauses = !next && events[0]?.type === "ModelFailed" && !current.lifecycle.paused;
        return pauses ? [...events, pausedBecause("model", failureMessage(settings.name, failure))] : events;
      };
    };
    unit.effects.push({
      revision,
      ifSkipped: recordAbandoned(revision, NO_USAGE),
      perform: async (outer, report) => {
        const release = this.takeSlot(request);
        try {
          const abort = this.execution.within(outer);
          const relayed = await relay(this.deps, { task, request: revision, prompt, upstream, abort });
          const usable = await this.deps.credentials.usableOf(
            task,
            relayed.failure ? chain.map((each) => each.settings) : [],
          );
          report(record(relayed, await charge(task, revision, relayed.usage, outer), usable), release);
        } catch (error) {
          release?.();
          if (!outer.aborted) throw error;
        }
      },
    });
    return true;
  }

  /** A fork may ask another model than the code names. If there is no such model, the task pauses. */
  private upstreamsFor(unit: UnitOfWork, { asked }: ModelRequest): [Upstream, ...Upstream[]] | undefined {
    try {
      return upstreamsOf(this.deps.deployment(), workflowOf(unit.task).variation.models?.[0]?.name ?? asked.model);
    } catch (error) {
      return void unit.apply(() => [pausedBecause("config", `${messageOf(error)} Add it, then resume the task.`)]);
    }
  }

  /** The request that this one continues, or else the latest, and the events whose texts it may repeat. */
  private async earlier(unit: UnitOfWork, { prefixes }: ModelRequest, requests: RelayedRequests) {
    const { exchanges, lastRequest } = this.execution;
    const exchange = exchanges.get(prefixes.findLast((prefix) => exchanges.has(prefix)) ?? "");
    const revision = exchange?.request ?? lastRequest;
    const prompt = revision === undefined ? undefined : await requests.at(revision);
    const base: LoggedRequest | undefined = revision === undefined || !prompt ? undefined : { revision, prompt };
    const { head } = unit.history;
    const count = Math.min(QUOTABLE_EVENTS, head.revision - (revision ?? -1));
    const recent = Array.from({ length: count }, (_, index) => unit.eventAt(head.revision - index) ?? []).flat();
    const reply = exchange ? [await this.execution.eventAt(exchange.reply)] : [];
    return { base, quotable: [...recent.filter(({ type }) => type !== "ModelRequested"), ...reply] };
  }

  private takeSlot(request: ModelRequest): (() => void) | undefined {
    const release = this.slots.get(request)?.release;
    this.slots.delete(request);
    return release;
  }

  private slotEffect(task: Task, request: ModelRequest, model: string, limit: number): PendingEffect {
    const { notifier } = this.execution;
    return {
      revision: task.revision,
      perform: async (outer, report) => {
        this.takeSlot(request)?.();
        this.slots.set(request, null);
        const abort = this.execution.within(outer);
        const keep = () =>
          new Promise<void>((release) => {
            if (abort.aborted) return release();
            this.slots.set(request, { model, release });
            report(() => []);
            notifier.notify();
          });
        const asker = { isUrgent: task.priority === "URGENT", tenantRef: tenantOf(task) };
        await this.deps.slots.hold(model, limit, abort, keep, asker).catch((error) => {
          if (!abort.aborted) throw error;
        });
      },
    };
  }
}
