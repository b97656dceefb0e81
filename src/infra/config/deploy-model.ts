import type { ModelSettings } from "../../domain/agent/definition.ts";
import { chatBody } from "../../domain/agent/request/chat.ts";
import type { DeployedModel } from "../../runtime/agent/deployment.ts";
import { completeWithSdk } from "../ai-sdk/adapter.ts";
import { SDK_PROVIDERS, sdkEndpointOf, viaProvider } from "../ai-sdk/providers.ts";
import type { Environment } from "../core/environment.ts";
import { findOptional } from "../core/optional.ts";
import { PACKAGE } from "../core/package.ts";
import { traced } from "../core/user-code.ts";
import { endpointOf } from "../providers/address.ts";
import type { SendChat } from "../providers/endpoint.ts";
import { viaEndpoint, viaFunction } from "../providers/endpoint.ts";
import { completeFromScript } from "../providers/script.ts";
import { transcribeAt } from "../providers/transcriptions.ts";
import type { ModelEntry } from "./model-schema.ts";
/** `folder` is the user's project, which has the providers' packages. */
export function deployModel(model: ModelEntry, environment: Environment, folder: string): DeployedModel {
  const { provider, use } = model;
  const limits = {
    timeoutMs: model.timeout,
    retries: model.retries,
    concurrency: model.concurrency ?? null,
    isFixed: !!use,
  };
  const own = `perdure@${PACKAGE.version}`;
  const asChat =
    (send: SendChat): DeployedModel["complete"] =>
    (request, call) =>
      send(request.relayed?.body ?? chatBody(request), call);

  const complete = model.complete ?? (model.script && completeFromScript(model.script));
  if (complete)
    return { ...limits, adapter: own, complete: asChat(viaFunction(traced("a model's complete", complete))) };
  if (use) {
    const adapter = `${own}, AI SDK ${use.specificationVersion}`;
    return {
      ...limits,
      adapter,
      complete: traced("a model's use", (request, call) => completeWithSdk(use, request, call)),
    };
  }
  if (provider === "openai") {
    const endpoint = endpointOf(model, environment);
    const adapter = `openai@${PACKAGE.dependencies.openai}`;
    return { ...limits, adapter, complete: asChat(viaEndpoint(endpoint)), transcribe: transcribeAt(endpoint) };
  }
  const endpoint = sdkEndpointOf(provider, model, environment);
  const installed = findOptional(SDK_PROVIDERS[provider].package, `the provider ${provider}`, folder);
  return { ...limits, adapter: installed.label, complete: viaProvider(provider, endpoint, installed) };
}

/** The settings of a model that shape its requests, as they are logged. */
export function settingsOf(name: string, model: ModelEntry): ModelSettings {
  const { use, accepts } = model;
  const provider = use?.provider ?? model.provider;
  const id = use?.modelId ?? model.model ?? name;
  const needsBreakpoint =
    URL.parse(model.baseUrl ?? "")?.hostname === "openrouter.ai" &&
    provider === "openai" &&
    id.startsWith("anthropic/");
  return {
    name,
    model: id,
    stream: model.stream && !model.complete && !model.script,
    params: needsBreakpoint ? { cache_control: { type: "ephemeral" }, ...model.params } : model.params,
    price: model.price ?? null,
    contextTokens: model.contextTokens ?? null,
    // A model from the AI SDK may call its provider by the name that stands for chat completions here.
    ...((use || provider !== "openai") && { provider: provider === "openai" ? "openai.sdk" : provider }),
    ...(accepts && { accepts }),
  };
}
