import { randomBytes } from "node:crypto";
import { z } from "zod";
import { type Actor, actorSchema } from "../../domain/core/actor.ts";
import { messageOf, PerdureError } from "../../domain/core/errors.ts";
import { type JsonObject, parseJson } from "../../domain/core/json.ts";
import { consentName, type Holder, LEVELS } from "../../domain/credentials/credential.ts";
import { decrypt, encrypt, IV_BYTES } from "../../domain/log/encryption.ts";
import { secretFor } from "../../domain/log/owner.ts";
import type { Log } from "../log/log.ts";
import { livingOwner } from "../log/owners.ts";
import { ServerAwayError } from "../tools/contract.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { OAuthClient, Tokens } from "./ports.ts";
import { type Credential, INTERNAL, type Vault } from "./vault.ts";

export const CONSENT_PATH = "/oauth";
const LINK_MS = 24 * 3_600_000;
/** A link that is opened again this soon leads to the same page, so that a preview or a second tab spoils nothing. */
const SAME_PAGE_MS = 10 * 60_000;
const REFRESH: Actor = { id: "perdure:oauth" };

/** A link and OAuth's `state` each carry one of these, encrypted, so neither needs a token or a session. */
const ticketSchema = z.object({
  holder: z.object({ level: z.enum(LEVELS), ref: z.string().nullable() }),
  server: z.string(),
  until: z.number(),
  /** Who was given the link. */
  actor: actorSchema.optional(),
  /** The `setAt` of a consent that the server does not take, and that this one may replace. */
  refused: z.number().optional(),
});
type Ticket = z.infer<typeof ticketSchema>;

/** What is stored between the opening of a link and the consent. */
interface Begun {
  url: string;
  state: string;
  page: string;
  pending: JsonObject;
  actor: Actor;
}

export type Consent = Omit<Credential, "value"> & { tokens: Tokens };

const begunName = (server: string) => INTERNAL + consentName(server);

/** Gets people's consent for MCP servers that need OAuth, and keeps their tokens fresh. */
export class Consents {
  constructor(
    private readonly log: Log,
    private readonly vault: Vault,
    private readonly deployment: () => Deployment,
    private readonly ownUrl: string,
  ) {}

  linkFor(actor: Actor, holder: Holder, server: string, refused?: number): string {
    return `${this.baseUrl()}/start?ticket=${this.issue("link", { holder, server, actor, refused })}`;
  }

  /** Gives the authorization server's page for a link's ticket. */
  async begin(ticket: string): Promise<string> {
    const { holder, server, actor = REFRESH, refused } = this.read("link", ticket);
    const client = this.clientFor(server);
    await livingOwner(this.log, { subjectRef: holder.ref });
    return this.vault.exclusively(holder, begunName(server), async () => {
      const given = await this.stored(holder, server);
      if (given && given.setAt !== refused)
        throw new PerdureError("CONFLICT", `The MCP server ${server} has been given consent already.`);
      const now = this.log.clock.now();
      const earlier = await this.begun(holder, server);
      if (earlier && now - earlier.setAt < SAME_PAGE_MS) return earlier.page;
      const state = this.issue("state", { holder, server });
      const flow = await client.begin(`${this.baseUrl()}/callback`, state).catch(refusalBy(server));
      const begun: Begun = { ...flow, url: client.url, state, actor };
      await this.vault.write({ holder, name: begunName(server), value: JSON.stringify(begun), setAt: now });
      return begun.page;
    });
  }

  /** Exchanges the code for tokens. Gives the server's name. */
  async finish(state: string, code: string): Promise<string> {
    const { holder, server } = this.read("state", state);
    const client = this.clientFor(server);
    await this.vault.exclusively(holder, consentName(server), async () => {
      const begun = await this.begun(holder, server);
      if (begun?.state !== state)
        throw new PerdureError("CONFLICT", "This consent has been used, or a later one has replaced it.");
      try {
        const tokens = await client.finish(begun.pending, code).catch(refusalBy(server));
        await this.vault.set(begun.actor, holder, consentName(server), JSON.stringify({ url: client.url, tokens }));
      } finally {
        await this.vault.drop(holder, begunName(server));
      }
    });
    return server;
  }

  /** The holder's tokens, refreshed if they have expired or the server has `refused` them. Undefined if consent is needed. */
  async current(holder: Holder, server: string, refused?: string): Promise<Consent | undefined> {
    const isGood = ({ tokens: { accessToken, expiresAt } }: Consent) =>
      accessToken !== refused && (expiresAt ?? Infinity) > this.log.clock.now();
    const known = await this.stored(holder, server);
    if (!known || isGood(known)) return known;
    const [name, client] = [consentName(server), this.clientFor(server)];
    // An authorization server may revoke the consent if one refresh token is used twice.
    return this.vault.exclusively(holder, name, async () => {
      const latest = await this.stored(holder, server);
      if (!latest || isGood(latest)) return latest;
      const tokens = await client.refresh(latest.tokens).catch((error) => {
        throw new ServerAwayError(`Cannot refresh the token for the MCP server ${server}: ${messageOf(error)}`);
      });
      if (!tokens) return void (await this.vault.remove(REFRESH, holder, name));
      await this.vault.write({ ...latest, value: JSON.stringify({ url: client.url, tokens }) });
      return { ...latest, tokens };
    });
  }

  /** Tokens that were given for another address count as none. */
  async stored(holder: Holder, server: string): Promise<Consent | undefined> {
    return this.forServer<{ tokens: Tokens }>(holder, consentName(server), server);
  }

  private begun(holder: Holder, server: string) {
    return this.forServer<Begun>(holder, begunName(server), server);
  }

  private async forServer<Stored>(holder: Holder, name: string, server: string) {
    const found = await this.vault.find([holder], name);
    const stored: (Stored & { url: string }) | undefined = found && JSON.parse(found.value);
    const isForServer = found && stored && stored.url === this.deployment().oauth.get(server)?.url;
    return isForServer ? { ...stored, holder, name, setAt: found.setAt } : undefined;
  }

  private clientFor(server: string): OAuthClient {
    const client = this.deployment().oauth.get(server);
    if (!client) throw new PerdureError("NOT_FOUND", `The config has no MCP server ${server} that uses OAuth.`);
    return client;
  }

  private baseUrl(): string {
    return (this.deployment().publicUrl ?? this.ownUrl).replace(/\/+$/, "") + CONSENT_PATH;
  }

  private issue(purpose: "link" | "state", ticket: Omit<Ticket, "until">): string {
    const plain = Buffer.from(JSON.stringify({ ...ticket, until: this.log.clock.now() + LINK_MS }));
    return encrypt(this.secret(), randomBytes(IV_BYTES), purpose, plain).toString("base64url");
  }

  private read(purpose: "link" | "state", text: string): Ticket {
    const plain = decrypt(this.secret(), purpose, Buffer.from(text, "base64url"));
    const ticket = plain && ticketSchema.safeParse(parseJson(plain.toString())).data;
    if (!ticket) throw new PerdureError("NOT_FOUND", "This link is not valid. Check that all of it was copied.");
    if (ticket.until < this.log.clock.now())
      throw new PerdureError("CONFLICT", "This link has expired. The task that waits has a new one.");
    return ticket;
  }

  private secret(): Buffer {
    return secretFor(this.log.keyring.deployment, "consent links");
  }
}

const refusalBy = (server: string) => (error: unknown) =>
  Promise.reject(new PerdureError("UNAVAILABLE", `OAuth for the MCP server ${server} failed: ${messageOf(error)}`));
