import { sha256 } from "../../../domain/core/digest.ts";
import { messageOf } from "../../../domain/core/errors.ts";
import { consentName } from "../../../domain/credentials/credential.ts";
import type { CredentialAccess } from "../../../runtime/credentials/ports.ts";
import { ServerAwayError } from "../../../runtime/tools/contract.ts";
import { credentialsIn, fixedIn, resolveHeaders, resolveVariables } from "../../core/credential-refs.ts";
import { type McpAddress, oauthOf } from "../schema.ts";
import { isOutage, isUnauthorized, McpConnection } from "./connection.ts";
import type { Listing } from "./listing.ts";
import type { SessionAddress } from "./session.ts";

const IDLE_MS = 5 * 60_000;
const IDLE_MAX = 100;

interface Account {
  connection: McpConnection;
  requests: number;
  closing?: NodeJS.Timeout;
}

/** `doubt` is what a server has answered, if that does not say for sure that it wants credentials. */
export type PublicTools = ({ state: "listed" } & Listing) | { state: "per account"; doubt?: string };

type Request<T> = (connection: McpConnection) => Promise<T>;

/** The connections to one MCP server. Each set of credentials has its own, so no session or program serves two. */
export class McpAccounts {
  /** It has only the config's fixed headers and variables. */
  private readonly anonymous: McpConnection;
  /** By the digest of their credentials, the least recently used first. */
  private readonly accounts = new Map<string, Account>();
  private readonly named: string[];
  private needsOAuth: boolean;
  private closed = false;

  constructor(
    private readonly name: string,
    private readonly settings: McpAddress,
    private readonly onToolsChanged: () => void,
  ) {
    const { headers, env, oauth } = settings;
    this.anonymous = new McpConnection(
      name,
      { ...settings, headers: fixedIn(headers), env: fixedIn(env) },
      onToolsChanged,
    );
    this.named = credentialsIn(headers, env);
    this.needsOAuth = Boolean(oauth);
  }

  get cannotSpawn(): boolean {
    return this.anonymous.cannotSpawn;
  }

  /** Whether a call needs any, as far as that is known. */
  private get needsCredentials(): boolean {
    return this.needsOAuth || this.named.length > 0;
  }

  /** Asks with no credentials. It throws if the server is away. */
  async publicTools(): Promise<PublicTools> {
    if (this.settings.toolsPerAccount) return { state: "per account" };
    try {
      const listing = await this.anonymous.listTools();
      const isWithheld = listing.tools.length === 0 && this.needsCredentials;
      return isWithheld ? { state: "per account", doubt: "It lists no tools." } : { state: "listed", ...listing };
    } catch (error) {
      await this.learnFrom(error);
      if (!this.needsCredentials || this.cannotSpawn || isOutage(error)) throw error;
      return { state: "per account", ...(!isUnauthorized(error) && { doubt: messageOf(error) }) };
    }
  }

  /** Makes a request with a task's credentials. */
  async ask<T>(access: CredentialAccess, request: Request<T>): Promise<T> {
    if (!this.needsCredentials) {
      try {
        return await request(this.anonymous);
      } catch (error) {
        await this.learnFrom(error);
        if (!this.needsOAuth || !isUnauthorized(error)) throw error;
      }
    }
    const { settings, name } = this;
    const headers = await resolveHeaders(settings.headers, access.value);
    const address = { ...settings, headers, env: await resolveVariables(settings.env, access.value) };
    // A request that is refused with 401 has not been carried out.
    const unlessRefused = (asked: Promise<T>, instead: () => Promise<T>) =>
      asked.catch((error) => (isUnauthorized(error) ? instead() : Promise.reject(error)));
    const waitFor = (credential: string) => () => Promise.reject(access.refusalOf(credential));
    if (!this.needsOAuth) return unlessRefused(this.on(address, request), waitFor(this.named[0] ?? ""));

    const withToken = (token: string) =>
      this.on({ ...address, headers: { ...headers, Authorization: `Bearer ${token}` } }, request);
    const token = await access.accessToken(name);
    return unlessRefused(withToken(token), async () =>
      unlessRefused(withToken(await access.accessToken(name, token)), waitFor(consentName(name))),
    );
  }

  async close(): Promise<void> {
    this.closed = true;
    await Promise.all([this.anonymous.close(), ...[...this.accounts.keys()].map((key) => this.drop(key))]);
  }

  /** A server that the config says nothing about may turn out to need OAuth. */
  private async learnFrom(error: unknown): Promise<void> {
    const { url } = this.settings;
    if (this.needsOAuth || url === undefined || !oauthOf(this.settings) || !isUnauthorized(error)) return;
    const { offersOAuth } = await import("./oauth.ts");
    if (await offersOAuth(url).catch(() => false)) this.needsOAuth = true;
  }

  private async on<T>(address: SessionAddress, request: Request<T>): Promise<T> {
    if (this.closed) throw new ServerAwayError(`The MCP server ${this.name} is no longer in use.`);
    const key = sha256(JSON.stringify([address.headers, address.env]));
    const account = this.accounts.get(key) ?? {
      connection: new McpConnection(this.name, address, this.onToolsChanged),
      requests: 0,
    };
    this.accounts.delete(key);
    this.accounts.set(key, account);
    clearTimeout(account.closing);
    account.requests++;
    try {
      return await request(account.connection);
    } finally {
      if (--account.requests === 0) account.closing = setTimeout(() => this.drop(key), IDLE_MS).unref();
      const idle = [...this.accounts].filter(([, { requests }]) => requests === 0);
      for (const [oldest] of idle.slice(0, -IDLE_MAX)) void this.drop(oldest);
    }
  }

  private async drop(key: string): Promise<void> {
    const account = this.accounts.get(key);
    this.accounts.delete(key);
    clearTimeout(account?.closing);
    await account?.connection.close().catch(() => {});
  }
}
