import type { ModelSettings } from "../../domain/agent/definition.ts";
import { chatBody } from "../../domain/agent/request/chat.ts";
import { type DeployedModel, type ModelCall, ModelError } from "../../runtime/agent/deployment.ts";
import { isToolError } from "../../runtime/tools/contract.ts";
import { completeWithSdk } from "../ai-sdk/adapter.ts";
import { SDK_PROVIDERS, sdkEndpointOf, viaProvider } from "../ai-sdk/providers.ts";
import { credentialsIn, fixedIn, isRef, resolveHeaders } from "../core/credential-refs.ts";
import type { Environment } from "../core/environment.ts";
import { findOptional } from "../core/optional.ts";
import { PACKAGE } from "../core/package.ts";
import { traced } from "../core/user-code.ts";
import { type EndpointSettings, endpointOf } from "../providers/address.ts";
import type { SendChat } from "../providers/endpoint.ts";
import { viaEndpoint, viaFunction } from "../providers/endpoint.ts";
import { completeFromScript } from "../providers/script.ts";
import { transcribeAt } from "../providers/transcriptions.ts";
import type { ModelEntry } from "./model-schema.ts";

/** `folder` is the user's project, which has the providers' packages. */
export function deployModel(model: ModelEntry, environment: Environment, folder: string): DeployedModel {
  const { apiKey, headers } = model;
  const credentials = credentialsIn(headers, apiKey === undefined ? {} : { apiKey });
  // The organization and the project in the environment go with the deployment's own key.
  const account = isRef(apiKey)
    ? { ...environment, OPENAI_ORG_ID: undefined, OPENAI_PROJECT_ID: undefined }
    : environment;
  const withKeys = (keys: Pick<EndpointSettings, "apiKey" | "headers">) =>
    deployFixed({ ...model, apiKey: undefined, ...keys }, account, folder);
  const checked = withKeys({ apiKey: isRef(apiKey) ? "unknown" : apiKey, headers: fixedIn(headers) });
  if (credentials.length === 0) return checked;

  const forCall = async ({ credential }: Pick<ModelCall, "credential">) => {
    if (!credential) throw new ModelError("refused", `It needs the credential ${credentials[0]}.`);
    try {
      const key = await resolveHeaders(apiKey === undefined ? {} : { apiKey }, credential);
      return withKeys({ ...key, headers: await resolveHeaders(headers, credential) });
    } catch (error) {
      throw isToolError(error) ? new ModelError("refused", error.message) : error;
    }
  };
  return {
    ...checked,
    credentials,
    complete: async (request, call) => (await forCall(call)).complete(request, call),
    transcribe:
      checked.transcribe &&
      (async (settings, audio, call) =>
        ((await forCall(call)) as Required<DeployedModel>).transcribe(settings, audio, call)),
  };
}

function deployFixed(model: ModelEntry & EndpointSettings, environment: Environment, folder: string): DeployedModel {
  const { provider, use } = model;
  const limits = {
    timeoutMs: model.timeout,
    retries: model.retries,
    concurrency: model.concurrency ?? null,
    isFixed: !!use,
    credentials: [],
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
