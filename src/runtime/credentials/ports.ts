import type { Listed } from "../../domain/agent/account-tools.ts";
import type { JsonObject } from "../../domain/core/json.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { Level } from "../../domain/credentials/credential.ts";

export interface CredentialRow {
  ownerRef: string;
  name: string;
  encrypted: Buffer;
  setAt: Instant;
  byEndUser: boolean;
}

/** A row goes when its owner's key does. */
export interface CredentialStore {
  find(ownerRefs: readonly string[], name: string): Promise<CredentialRow[]>;
  list(ownerRef: string): Promise<Pick<CredentialRow, "name" | "setAt">[]>;
  put(row: CredentialRow): Promise<void>;
  remove(ownerRef: string, name: string): Promise<void>;
}

/** What a person's consent has given. `saved` is the OAuth client's own, and holds all that a refresh needs. */
export interface Tokens extends JsonObject {
  accessToken: string;
  refreshToken: string | null;
  expiresAt: Instant | null;
  saved: JsonObject;
}

/** Runs the OAuth flow of one MCP server. */
export interface OAuthClient {
  /** The server's address. Tokens are sent to no other than the one that they were given for. */
  url: string;
  /** Whose account a task uses. */
  per: Level;
  /** Gives the page that asks for consent, and what `finish` will need. */
  begin(redirectUrl: string, state: string): Promise<{ page: string; pending: JsonObject }>;
  finish(pending: JsonObject, code: string): Promise<Tokens>;
  /** Gives undefined if only a new consent can help, and throws if another try may. */
  refresh(tokens: Tokens): Promise<Tokens | undefined>;
}

/** The credentials for one piece of work. Asking for one throws a `MissingCredentialError` if there is none. */
export interface CredentialAccess {
  value(name: string): Promise<string>;
  /** `refused` is a token that the server has just turned down. */
  accessToken(server: string, refused?: string): Promise<string>;
  /** The error to throw if the server turns down the value that this has given under that name. */
  refusalOf(name: string): Error;
}

export interface CredentialOptions {
  /** Says that the tool has changed nothing so far, so that it may run again from its start once the credential is set. */
  safeToRepeat?: boolean;
}

declare module "../tools/contract.ts" {
  interface ToolContext {
    /** Gives the subject's credential of that name, else the tenant's, else the deployment's. With none, the call waits. */
    credential(name: string, options?: CredentialOptions): Promise<string>;
  }
}
declare module "../tools/builtin.ts" {
  interface CallScope {
    /** For an adapter that asks before it sends anything. */
    credentials: CredentialAccess;
  }
}
declare module "../tools/deployment.ts" {
  interface ToolServer {
    /** Gives the tools of an account, a line for each that cannot be used, and the names in the config's rules that it lacks. */
    list(access: CredentialAccess): Promise<Listed>;
  }
  interface Deployment {
    /** By the MCP server's name. */
    oauth: ReadonlyMap<string, OAuthClient>;
    /** The address at which people reach the API, if the config gives one. */
    publicUrl: string | undefined;
  }
}
