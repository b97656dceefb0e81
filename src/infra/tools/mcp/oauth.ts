import {
  auth,
  discoverOAuthServerInfo,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
} from "@modelcontextprotocol/sdk/client/auth.js";
import type { OAuthClientInformationMixed, OAuthTokens } from "@modelcontextprotocol/sdk/shared/auth.js";
import { messageOf } from "../../../domain/core/errors.ts";
import { type JsonObject, toJson } from "../../../domain/core/json.ts";
import { scrubber } from "../../../domain/redaction/secrets.ts";
import type { Tokens } from "../../../runtime/credentials/ports.ts";
import { readUpTo } from "../../http/body.ts";
import { networkCause } from "../../http/exchange.ts";
import { fetchOnce } from "../../http/fetch.ts";
import type { OAuthSettings } from "../schema.ts";

/** A step holds a lock that lapses after 20 s. */
const STEP_MS = 15_000;
const ANSWER_MAX_BYTES = 1024 * 1024;
/** A token is refreshed this much before it expires, or at half of its life if that is later. */
const EARLY_MS = 30_000;

export type OAuthServer = Omit<OAuthSettings, "per"> & { url: string };

/** All that the SDK asks its provider to keep. It is stored between the steps, which may run in different processes. */
interface Kept {
  redirectUrl: string;
  scope?: string | undefined;
  discovery?: OAuthDiscoveryState | undefined;
  client?: OAuthClientInformationMixed | undefined;
  verifier?: string | undefined;
  tokens?: OAuthTokens | undefined;
}

/** Whether a server that has answered 401 names an authorization server. */
export async function offersOAuth(url: string): Promise<boolean> {
  const fetchFn = boundedFetch();
  const { resourceMetadataUrl } = await challengeOf(url, fetchFn);
  const found = await discoverOAuthServerInfo(url, { resourceMetadataUrl, fetchFn });
  return Boolean(found.resourceMetadata?.authorization_servers?.length || found.authorizationServerMetadata);
}

export async function begin(server: OAuthServer, redirectUrl: string, state: string) {
  const { resourceMetadataUrl, scope } = await challengeOf(server.url, boundedFetch());
  const { clientId, clientSecret } = server;
  const client = clientId === undefined ? undefined : { client_id: clientId, client_secret: clientSecret };
  const kept: Kept = { redirectUrl, scope: server.scope ?? scope, client };
  const { page } = await runStep(server, kept, { state, resourceMetadataUrl });
  if (!page?.protocol.startsWith("http")) throw new Error("The authorization server gave no page to consent on.");
  return { page: page.href, pending: stored(kept) };
}

export async function finish(server: OAuthServer, pending: JsonObject, authorizationCode: string): Promise<Tokens> {
  const kept = restored(server, pending);
  await runStep(server, kept, { authorizationCode });
  return tokensIn({ ...kept, verifier: undefined });
}

export async function refresh(server: OAuthServer, { saved, refreshToken }: Tokens): Promise<Tokens | undefined> {
  if (refreshToken === null) return undefined;
  const kept = restored(server, saved);
  const outcome = await runStep(server, kept, {}).catch((error) => (kept.tokens ? Promise.reject(error) : undefined));
  if (!kept.tokens) return undefined;
  // The SDK asks for consent also when the authorization server is only away, but it then keeps the tokens.
  if (outcome?.page) throw new Error("the authorization server did not answer with a token.");
  return tokensIn(kept);
}

/** Runs the SDK's flow from where `kept` has left it, and updates that. */
async function runStep(
  { url: serverUrl, clientId }: OAuthServer,
  kept: Kept,
  { state = "", ...step }: { state?: string; authorizationCode?: string; resourceMetadataUrl?: URL | undefined },
): Promise<{ page: URL | undefined }> {
  const { tokens, client, verifier } = kept;
  const secrets = [
    tokens?.access_token,
    tokens?.refresh_token,
    client?.client_secret,
    verifier,
    step.authorizationCode,
  ];
  let page: URL | undefined;
  const provider: OAuthClientProvider = {
    redirectUrl: kept.redirectUrl,
    clientMetadata: {
      client_name: "Perdure",
      redirect_uris: [kept.redirectUrl],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    },
    state: () => state,
    discoveryState: () => kept.discovery,
    saveDiscoveryState: (discovery) => void Object.assign(kept, { discovery }),
    clientInformation: () => kept.client,
    saveClientInformation: (saved) => void Object.assign(kept, { client: saved }),
    codeVerifier: () => kept.verifier ?? "",
    saveCodeVerifier: (saved) => void Object.assign(kept, { verifier: saved }),
    tokens: () => kept.tokens,
    saveTokens: (saved) => void Object.assign(kept, { tokens: saved }),
    invalidateCredentials(scope) {
      // A client from the config that is refused has a wrong secret there, which no new consent would mend.
      if (scope === "tokens" || client?.client_id !== clientId) kept.tokens = undefined;
    },
    redirectToAuthorization(url) {
      page = url;
    },
  };
  try {
    await auth(provider, { ...step, serverUrl, scope: kept.scope, fetchFn: boundedFetch() });
  } catch (error) {
    // An authorization server may leave out the description, and give only the code.
    const message = messageOf(networkCause(error)) || (error instanceof Error ? error.name : "");
    throw new Error(scrubber(secrets.flatMap((each) => each ?? []))(message));
  }
  return { page };
}

function tokensIn(kept: Kept): Tokens {
  if (!kept.tokens) throw new Error("The authorization server gave no token.");
  const { access_token: accessToken, refresh_token: refreshToken = null, expires_in: seconds } = kept.tokens;
  const lifeMs = seconds ? Math.max(seconds * 1000 - EARLY_MS, seconds * 500) : null;
  return { accessToken, refreshToken, expiresAt: lifeMs && Date.now() + lifeMs, saved: stored(kept) };
}

const stored = (kept: Kept) => toJson(kept) as JsonObject;

/** The config's secret may have been changed since. */
function restored({ clientId, clientSecret }: OAuthServer, saved: JsonObject): Kept {
  const kept = { ...saved } as unknown as Kept;
  if (kept.client && kept.client.client_id === clientId) kept.client = { ...kept.client, client_secret: clientSecret };
  return kept;
}

/** A server says where its metadata is, and which scope it wants, in its answer to a request with no token. */
async function challengeOf(url: string, fetchFn: ReturnType<typeof boundedFetch>) {
  const headers = { "Content-Type": "application/json", Accept: "application/json, text/event-stream" };
  const body = JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" });
  const response = await fetchFn(url, { method: "POST", headers, body }).catch((error) => {
    throw networkCause(error);
  });
  return extractWWWAuthenticateParams(response);
}

/** All of its requests share one deadline. */
function boundedFetch() {
  const signal = AbortSignal.timeout(STEP_MS);
  return async (url: string | URL, init?: RequestInit): Promise<Response> => {
    const response = await fetchOnce(url, { ...init, signal });
    return response.body ? new Response((await readUpTo(response, ANSWER_MAX_BYTES)).text, response) : response;
  };
}
