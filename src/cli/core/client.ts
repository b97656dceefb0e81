import type { IncomingMessage } from "node:http";
import { endpointAt, jsonIn } from "../../client/http.ts";
import { reconnecting } from "../../client/retry.ts";
import { unreachable } from "../../client/transport.ts";
import { type Client as Api, type Attachment, createClient, RequestError, type TaskEvent } from "../../client.ts";
import { ADMIN_TOKEN_FILE, DataFolder, SERVER_URL_FILE } from "../../infra/core/data-folder.ts";
import { CommandFailure } from "./failure.ts";
import { asResponse, send } from "./http.ts";
import { TokenDeltasDocument, type TokenDeltasSubscription, type TypedDocumentString } from "./operations.ts";
import { printNotice } from "./output.ts";

export interface ClientOptions {
  url?: string;
  token?: string;
  tenant?: string;
  data: string;
}

/** The generated `operations.ts` imports this. It is not type-checked, so its import must not move. */
export type { Json } from "../../domain/core/json.ts";

/** A typed query from `operations.ts`, which is generated from the `.graphql` files beside the commands. */
export type Operation<Result, Variables> = TypedDocumentString<Result, Variables>;

const DEFAULT_URL = "http://127.0.0.1:4000";

export function damageNotice(damagedStreams: number): string {
  const streams = damagedStreams === 1 ? "1 damaged stream is" : `${damagedStreams} damaged streams are`;
  return `${streams} left out of lists and exports. See "perdure damage".`;
}

/** `perdure/client` for a command: it finds a local server, takes typed operations, and says how to mend a failure. */
export class Client {
  private readonly api: Api;
  /** A command may read many pages, and says it once. */
  private toldOfDamage = false;

  private constructor(
    private readonly endpoint: URL,
    private readonly token: string,
    private readonly tenant: string | undefined,
  ) {
    this.api = createClient({
      ...{ url: endpoint, token, tenant, retryForMs: 0 },
      fetch: (url, init) => send(url, init).then(asResponse),
      onDamage: (damaged) => {
        if (!this.toldOfDamage) printNotice(damageNotice(damaged));
        this.toldOfDamage = true;
      },
    });
  }

  /** A URL or token that the options do not give is read from the data folder of a local server. */
  static async connect({ url, token, tenant, data }: ClientOptions): Promise<Client> {
    const folder = new DataFolder(data);
    const local = await folder.read(SERVER_URL_FILE);
    const endpoint = endpointAt(url || local || DEFAULT_URL);
    // The folder's token goes only to the folder's server, since another port may belong to anybody.
    const isLocal = serverAt(endpoint) === serverAt(URL.parse(local || DEFAULT_URL));
    const secret = token?.trim() || (isLocal ? await folder.read(ADMIN_TOKEN_FILE) : undefined);
    if (!secret) {
      throw new CommandFailure(
        `There is no token for ${endpoint.origin}. Set PERDURE_TOKEN, or name a local server's data folder with --data. Is "perdure serve" running?`,
      );
    }
    return new Client(endpoint, secret, tenant || undefined);
  }

  request<T, V>(operation: Operation<T, V>, variables: NoInfer<V>): Promise<T> {
    return this.api.request<T>(String(operation), variables as object).catch(fail);
  }

  /** Uploads a file, whose name gives its type. */
  upload(bytes: Buffer, about: Record<string, string>): Promise<Attachment> {
    return this.api.upload(bytes, about).catch(fail);
  }

  /** Fails with the code `UNAVAILABLE` when the connection is lost. */
  subscribe<T, V extends object>(
    operation: Operation<T, V>,
    variables: NoInfer<V>,
    signal?: AbortSignal,
  ): AsyncGenerator<T> {
    return withRemedies(this.api.subscribe<T>(String(operation), variables, signal));
  }

  /** Yields each event of a task once and in order, even across restarts of the server. */
  events(id: string, afterRevision = -1, signal?: AbortSignal): AsyncGenerator<TaskEvent> {
    const onConnection = (connected: boolean) =>
      connected || printNotice("The server is unavailable. The task is safe; waiting to follow it again.");
    return withRemedies(this.api.events(id, { afterRevision, signal, onConnection }));
  }

  /** Yields each piece of the task's replies as they are written, even across restarts of the server. */
  deltas(id: string, signal: AbortSignal) {
    return reconnecting(
      () => this.api.subscribe<TokenDeltasSubscription>(String(TokenDeltasDocument), { id }, signal),
      { signal },
    );
  }

  /** Requests an export, and returns its response as a stream. */
  download(request: object): Promise<IncomingMessage> {
    return this.stream("export", { method: "POST", body: JSON.stringify(request) });
  }

  /** Returns a file's bytes as a stream. */
  attachment(id: string): Promise<IncomingMessage> {
    return this.stream(`files/${encodeURIComponent(id)}`, { method: "GET" });
  }

  private async stream(path: string, request: RequestInit): Promise<IncomingMessage> {
    const { endpoint, token, tenant } = this;
    const ofTenant = tenant !== undefined && { "Perdure-Tenant": encodeURIComponent(tenant) };
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...ofTenant };
    const response = await send(new URL(path, endpoint), { ...request, headers }).catch((error) =>
      fail(unreachable(endpoint, error)),
    );
    return response.statusCode === 200 ? response : jsonIn<never>(endpoint, asResponse(response), "data").catch(fail);
  }
}

function serverAt(url: URL | null): string | undefined {
  return url?.origin.replace(/\/\/(localhost|\[::1\])(?=:|$)/, "//127.0.0.1");
}

function fail(error: unknown): never {
  if (!(error instanceof RequestError)) throw error;
  const { message, code, limit, cause } = error;
  const remedy =
    code === "UNAUTHENTICATED"
      ? " Check PERDURE_TOKEN."
      : cause
        ? ' Start it with "perdure serve", or set PERDURE_URL.'
        : "";
  throw new CommandFailure(message + remedy, code, limit);
}

async function* withRemedies<T>(source: AsyncGenerator<T>): AsyncGenerator<T> {
  try {
    yield* source;
  } catch (error) {
    fail(error);
  }
}
