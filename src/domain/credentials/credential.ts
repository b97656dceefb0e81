import { z } from "zod";
import { badInput } from "../core/errors.ts";
import { eventType } from "../log/event-type.ts";
import { type Owned, ownerRefOf } from "../log/owner.ts";
import { STREAM_PREFIX } from "../log/streams.ts";
import { tenantOfRef } from "../log/tenant.ts";

/** Who can hold a credential, in the order in which a task looks for one. */
export const LEVELS = ["subject", "tenant", "deployment"] as const;
export type Level = (typeof LEVELS)[number];

export interface Holder {
  level: Level;
  /** The reference of the subject or the tenant, and null for the deployment. */
  ref: string | null;
}

export const DEPLOYMENT: Holder = { level: "deployment", ref: null };

/** Those whose credentials a task or a request may use, the nearest first. */
export function holdersOf(owned: Owned): [Holder, ...Holder[]] {
  const tenantRef = tenantOfRef(ownerRefOf(owned));
  const wider: [Holder, ...Holder[]] = tenantRef ? [{ level: "tenant", ref: tenantRef }, DEPLOYMENT] : [DEPLOYMENT];
  return owned.subjectRef ? [{ level: "subject", ref: owned.subjectRef }, ...wider] : wider;
}

/**
 * Whose consent a task needs. It never falls back on another holder's, since whoever consented for a task with no subject
 * did not mean to lend their account to every user.
 */
export function consenterOf(owned: Owned, per: Level): Holder {
  return holdersOf(owned).find(({ level }) => LEVELS.indexOf(level) >= LEVELS.indexOf(per)) ?? DEPLOYMENT;
}

export const CREDENTIAL_NAME = /^[\w.-]{1,64}$/;
export const CREDENTIAL_NAME_RULE = "a credential's name has 1 to 64 letters, digits, _, . or -";

/** A refused name is not quoted, since it may be a value that was given in the wrong place. */
export function requireCredentialName(name: unknown): void {
  if (typeof name !== "string" || !CREDENTIAL_NAME.test(name))
    throw badInput(`The name is not valid: ${CREDENTIAL_NAME_RULE}.`);
}

/** A longer value could not be made into the pattern that redacts it. */
const VALUE_MAX_BYTES = 8000;

export function requireCredentialValue(value: string): void {
  if (value.trim() === "") throw badInput("The value is empty. To take a credential away, remove it.");
  if (Buffer.byteLength(value) > VALUE_MAX_BYTES) throw badInput(`A value has at most ${VALUE_MAX_BYTES} bytes.`);
  if (/[^\P{Cc}\t\r\n]/u.test(value) || !value.isWellFormed())
    throw badInput("A value is text, with no control character but a tab or a line end.");
}

const CONSENT_PREFIX = "mcp:";

/** An MCP server's OAuth tokens are a credential too, under a name that nobody can set. */
export const consentName = (server: string): string => CONSENT_PREFIX + server;

export const serverOfConsent = (name: string): string | undefined =>
  name.startsWith(CONSENT_PREFIX) ? name.slice(CONSENT_PREFIX.length) : undefined;

export function credentialText(name: string): string {
  const server = serverOfConsent(name);
  return server === undefined ? `the credential ${name}` : `consent to the MCP server ${server}`;
}

export const credentialStream = ({ ref }: Holder): string => `${STREAM_PREFIX}credentials-${ref ?? "deployment"}`;

const holderData = z.object({ level: z.enum(LEVELS), subjectRef: z.string().nullable() });
const named = z.object({ name: z.string() });

/** The events of a holder's stream. None has a value, or anything that is derived from one. */
export const credentialEvents = {
  CredentialSet: eventType(holderData, named, {
    says: ({ level }, who) => `${who} set a credential of the ${level}.`,
  }),
  CredentialRemoved: eventType(holderData, named, {
    says: ({ level }, who) => `${who} removed a credential of the ${level}.`,
  }),
};
