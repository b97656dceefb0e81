import { type ModelSettings, providerOf } from "../../domain/agent/definition.ts";
import type { ModelFailure, ModelResponse } from "../../domain/agent/model-requests.ts";
import { relayedRequest } from "../../domain/agent/request/from-chat.ts";
import type { ModelRequest } from "../../domain/agent/request/message.ts";
import type { RelayedPrompt } from "../../domain/agent/request/relayed.ts";
import { meteredUsage, NO_USAGE, newMeter, type ReplyUsage, usageOfReply } from "../../domain/agent/usage.ts";
import { type Chat, fieldsFor } from "../../domain/completions/chat.ts";
import { withCallIds } from "../../domain/completions/reply.ts";
import { sha256 } from "../../domain/core/digest.ts";
import { messageOf, PerdureError } from "../../domain/core/errors.ts";
import { singleLine } from "../../domain/core/text.ts";
import type { Task } from "../../domain/task/task.ts";
import { type DeployedModel, failureOf, type ModelCredentials, ModelError } from "../agent/deployment.ts";
import { withValidSignatures } from "../agent/model-call.ts";
import type { AgentTracer } from "../agent/tracer.ts";
import { withDeadline } from "../core/deadline.ts";
import type { Log } from "../log/log.ts";
import type { Deployment } from "../tools/deployment.ts";

/** A model of the config, as it is deployed now. */
export interface Upstream {
  settings: ModelSettings;
  deployed: DeployedModel;
}

/** The model of that name, and then its fallbacks. */
export function upstreamsOf({ models, modelSettings }: Deployment, name: string): [Upstream, ...Upstream[]] {
  const [first, ...fallbacks] = (modelSettings.get(name) ?? []).flatMap((settings) => {
    const deployed = models.get(settings.name);
    return deployed ? [{ settings, deployed }] : [];
  });
  if (first) return [first, ...fallbacks];
  const known = [...models.keys()].join(", ") || "none";
  throw new PerdureError("NOT_FOUND", `There is no model "${singleLine(name, 80)}". The models are: ${known}.`);
}

export function headFor({ settings, deployed }: Upstream, chat: Chat, wantsStream: boolean): RelayedPrompt["head"] {
  const fields = fieldsFor(settings, chat, wantsStream);
  return { name: settings.name, provider: providerOf(settings), adapter: deployed.adapter, fields };
}

interface RelayAttempt {
  task: Task;
  /** The revision of the logged request. */
  request: number;
  prompt: RelayedPrompt;
  upstream: Upstream;
  abort: AbortSignal;
  onText?(text: string): void;
}

/** With neither a response nor a failure, the attempt was aborted. */
export interface Relayed {
  usage: ReplyUsage;
  response?: ModelResponse;
  failure?: ModelFailure;
}

/** Sends a request that has been logged, once. It never throws. */
export async function relay(
  { log, tracer, credentials }: { log: Log; tracer: AgentTracer; credentials: ModelCredentials },
  { task, request, prompt, upstream: { settings, deployed }, abort, onText = () => {} }: RelayAttempt,
): Promise<Relayed> {
  const meter = newMeter();
  let [isSent, sent]: [boolean, string?] = [false];
  const onSend = (body: string) => {
    sent = sha256(body);
  };
  try {
    const translated = translate(prompt, settings);
    isSent = !abort.aborted;
    const response = await tracer.modelCall(task, settings, async () => {
      const { reply, finish, usage } = await withDeadline(log.clock, deployed.timeoutMs, abort, (signal) =>
        deployed.complete(translated, {
          signal,
          onText,
          onSend,
          meter,
          credential: credentials.forModel(task, settings.name, signal),
        }),
      );
      return {
        reply: { ...withCallIds(withValidSignatures(reply, log), request), ...(sent && { sent }) },
        finish,
        usage: usageOfReply(usage, { requestBytes: prompt.bytes, reply }, settings.price),
      };
    });
    return { usage: response.usage, response };
  } catch (error) {
    const usage = isSent ? meteredUsage(meter, prompt.bytes, settings.price) : NO_USAGE;
    return abort.aborted ? { usage } : { usage, failure: { ...failureOf(error), sent } };
  }
}

function translate(prompt: RelayedPrompt, { params }: ModelSettings): ModelRequest {
  try {
    return relayedRequest(prompt, params);
  } catch (error) {
    throw new ModelError("refused", messageOf(error), { status: 415, retryAfterMs: null });
  }
}

/** Whether the fault lies in the request itself, so that only whoever wrote it can mend it. */
export const isBadRequest = ({ kind, status, remedy }: Pick<ModelFailure, "kind" | "status" | "remedy">): boolean =>
  kind === "overflow" || (kind === "refused" && (remedy !== undefined || status === 415));
