import { recordAbandoned } from "../../domain/agent/billing.ts";
import type { ModelResponse } from "../../domain/agent/model-requests.ts";
import { capText } from "../../domain/agent/spend-cap.ts";
import { type Chat, redactedChat } from "../../domain/completions/chat.ts";
import { isAwaited, recordRelayedFailure, recordRelayedReply } from "../../domain/completions/commands.ts";
import { type Envelope, replyMessage } from "../../domain/completions/reply.ts";
import { badInput, PerdureError } from "../../domain/core/errors.ts";
import { toolNamesIn } from "../../domain/gateway/recorder.ts";
import { isName } from "../../domain/log/streams.ts";
import type { Command } from "../../domain/task/task.ts";
import type { ModelCredentials } from "../agent/deployment.ts";
import type { ModelSlots } from "../agent/model-slots.ts";
import type { AgentTracer } from "../agent/tracer.ts";
import { headFor, isBadRequest, type Relayed, relay, type Upstream, upstreamsOf } from "../completions/relay.ts";
import { COMMAND_DEADLINE_MS } from "../core/retry.ts";
import { tenantOwner } from "../log/owners.ts";
import type { SpendCaps } from "../spend/guard.ts";
import { actorFor, type Caller } from "../task/caller.ts";
import { ObservedRequest, type RunDeps, type RunName } from "./runs.ts";

type GatewayDeps = RunDeps & {
  spend: SpendCaps;
  slots: ModelSlots;
  tracer: AgentTracer;
  credentials: ModelCredentials;
};

export interface GatewayRequest {
  /** A model's name in the config. */
  model: string;
  chat: Chat;
  agent: string | undefined;
  run: string | undefined;
  subject: string | undefined;
  /** Aborts when the caller has gone. */
  abort: AbortSignal;
  /** Called once the request is in the log. */
  onRecorded(taskId: string): void;
  /** Given if the caller wants the reply's text as it is written. */
  onText: ((text: string, envelope: Envelope) => void) | undefined;
}

/** With neither a response nor a failure, the caller has gone. */
export type GatewayOutcome = Omit<Relayed, "usage"> & { envelope: Envelope };

const DEFAULT_AGENT = "observed";

/** Relays chat completions for agents that run elsewhere, and records each exchange before its caller gets the end of it. */
export class Gateway {
  constructor(private readonly deps: GatewayDeps) {}

  async complete(caller: Caller, request: GatewayRequest): Promise<GatewayOutcome> {
    const { log, slots, deployment, credentials } = this.deps;
    const [first, ...fallbacks] = upstreamsOf(deployment(), request.model);
    const name = await this.nameOf(caller, request);
    const owned = { subjectRef: name.subject?.ref ?? null, keyRef: log.tenantRef ?? undefined };
    const lack = await credentials.lackOf(owned, first.deployed.credentials);
    if (lack)
      throw new PerdureError(
        "FORBIDDEN",
        `The model ${request.model} needs the credential ${lack.name}, which is not set.`,
      );
    const usable = await credentials.usableOf(
      owned,
      [first, ...fallbacks].map(({ settings }) => settings),
    );
    const observed = new ObservedRequest(this.deps, name, request.chat);
    // The caller's own client retries, so each model is tried once.
    const attempt = async (upstream: Upstream, later: Upstream[], number: number): Promise<GatewayOutcome> => {
      const { settings, deployed } = upstream;
      const send = () => this.attempt(request, observed, name, { upstream, number, hasFallback: later.length > 0 });
      const asker = { isUrgent: false, tenantRef: log.tenantRef };
      const outcome = await (deployed.concurrency
        ? slots.hold(settings.name, deployed.concurrency, request.abort, send, asker)
        : send());
      const [next, ...rest] = later;
      return next && outcome.fallsBack ? attempt(next, rest, number + 1) : outcome;
    };
    return attempt(first, fallbacks.slice(0, usable - 1), 1);
  }

  private async nameOf(
    caller: Caller,
    { agent = DEFAULT_AGENT, run, subject: person }: GatewayRequest,
  ): Promise<RunName> {
    const { log, keyring } = this.deps;
    if (!isName(agent)) throw badInput("An agent's name has 1 to 64 letters, digits, _ or -.");
    if (person?.trim() === "") throw badInput("The subject is empty. Name one, or leave it out.");
    const subject = person === undefined ? null : await keyring.ensure(person);
    const keyOwner = subject ?? (await tenantOwner(log)) ?? keyring.deployment;
    return { actor: actorFor(caller, subject), agent, run: run || null, subject, keyOwner };
  }

  private async attempt(
    { model, abort, onRecorded, onText }: GatewayRequest,
    observed: ObservedRequest,
    { actor, agent }: RunName,
    { upstream, number, hasFallback }: { upstream: Upstream; number: number; hasFallback: boolean },
  ): Promise<GatewayOutcome & { fallsBack: boolean }> {
    const { log, spend, dispatcher, clock } = this.deps;
    const [{ settings }, { chat }] = [upstream, observed.conversation];
    const payer = { agent, tenantRef: log.tenantRef };
    if (!settings.price && (await spend.limitsDollars(payer)))
      throw new PerdureError(
        "LIMIT_EXCEEDED",
        `The model ${settings.name} has no price, so a spend cap in usd could not count it.`,
      );
    const cap = await spend.reached(payer);
    if (cap) throw new PerdureError("LIMIT_EXCEEDED", `No model is called, since ${capText(cap)}.`);

    const head = headFor(upstream, chat, onText !== undefined);
    const { task, revision: request, prompt } = await observed.record({ head, upstream, number });
    onRecorded(task.id);
    const envelope = { id: `chatcmpl-${task.id}-${request}`, model, at: clock.now() };
    let streamed = "";
    const forward = (text: string) => {
      if (!onText) return;
      streamed += text;
      onText(text, envelope);
    };
    const relayed = await relay(this.deps, { task, request, prompt, upstream, abort, onText: forward });
    const usage = await spend.charge(payer, `${task.id} ${request}`, relayed.usage, COMMAND_DEADLINE_MS);
    const { failure } = relayed;
    const response = relayed.response && { ...relayed.response, usage };
    const fallsBack = hasFallback && failure !== undefined && streamed === "" && !isBadRequest(failure);

    // The caller's next request will hold the text that it was streamed, which may have reasoning mixed in.
    const seen = response && replyMessage({ ...response.reply, text: streamed || response.reply.text });
    const [redacted] = seen ? redactedChat({ fields: {}, messages: [seen] }, log.redaction()).messages : [];
    const digests = redacted ? observed.digestsWith(redacted) : [];
    let command: Command = recordAbandoned(request, usage);
    if (failure)
      command = recordRelayedFailure(request, settings.name, failure, usage, fallsBack ? { choice: 0, inMs: 0 } : null);
    if (response)
      command = recordRelayedReply(request, response, {
        ...shownOf(response, chat),
        model: settings.name,
        continuedBy: digests,
      });
    let reply: number | undefined;
    await dispatcher.execute(task.id, async (current) => {
      reply = isAwaited(current, request) ? current.revision + 1 : undefined;
      return { command, actor };
    });
    if (reply === undefined)
      throw new PerdureError("CONFLICT", `Task ${task.id} ended before the reply came, so it was not recorded.`);
    const [digest] = digests;
    if (!fallsBack) observed.remember(digest === undefined ? undefined : { digest, task: task.id, request, reply });
    return { envelope, response, failure, fallsBack };
  }
}

function shownOf({ reply: { text, calls } }: ModelResponse, chat: Chat) {
  const known = calls.length > 0 ? toolNamesIn(chat) : [];
  return { hasText: text.trim() !== "", tools: calls.map(({ name }) => (known.includes(name) ? name : null)) };
}
