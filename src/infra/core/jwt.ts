import { createRemoteJWKSet, errors, jwtVerify } from "jose";
import { z } from "zod";
import { type Grant, ROLES } from "../../domain/core/access.ts";
import { RESERVED_ACTOR } from "../../domain/core/actor.ts";
import { messageOf, PerdureError } from "../../domain/core/errors.ts";
import { isJsonObject } from "../../domain/core/json.ts";
import type { Instant } from "../../domain/core/time.ts";
import { isTenantName } from "../../domain/log/tenant.ts";
import { httpUrl, section } from "./config-fields.ts";
import { valueAt } from "./value-at.ts";

export const jwtSchema = section({
  issuer: z.string().min(1),
  audience: z.union([z.string().min(1), z.array(z.string().min(1)).min(1)]),
  jwksUrl: httpUrl.optional(),
  claims: section({
    audience: z.string().min(1).default("aud"),
    actor: z.string().default("sub"),
    roles: z.string().default("roles"),
    subject: z.string().default("sub"),
    agents: z.string().default("agents"),
    tenant: z.string().min(1).optional(),
  }).prefault({}),
  roles: z.record(z.string(), z.enum(ROLES)).optional(),
  organizations: z.array(z.string().min(1)).min(1).optional(),
  agents: z.array(z.string()).default([]),
  /** The value of the tenant claim that stands for all tenants. */
  allTenants: z.string().min(1).optional(),
}).refine(({ allTenants, claims }) => !allTenants || claims.tenant, {
  path: ["allTenants"],
  error: 'this goes with "claims.tenant"',
});

const DISCOVERY_MS = 5000;
const CLOCK_TOLERANCE_SECONDS = 5;

/**
 * Returns a function that verifies a JWT. Only the provider's public keys count, so a token cannot pick a weaker check.
 */
export function jwtGrants(
  { issuer, audience, jwksUrl, claims, roles: renamed, organizations, agents, allTenants }: z.output<typeof jwtSchema>,
  now: () => Instant,
): (token: string) => Promise<Grant> {
  let keys: ReturnType<typeof createRemoteJWKSet> | undefined;
  async function discover(): Promise<string> {
    const response = await fetch(`${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`, {
      signal: AbortSignal.timeout(DISCOVERY_MS),
    });
    return z.object({ jwks_uri: z.string() }).parse(await response.json()).jwks_uri;
  }
  async function payloadOf(token: string) {
    try {
      keys ??= createRemoteJWKSet(new URL(jwksUrl ?? (await discover())));
      const checks = {
        issuer,
        requiredClaims: ["exp"],
        currentDate: new Date(now()),
        clockTolerance: CLOCK_TOLERANCE_SECONDS,
      };
      return (await jwtVerify(token, keys, checks)).payload;
    } catch (error) {
      const isTokens =
        error instanceof errors.JOSEError &&
        !["ERR_JOSE_GENERIC", "ERR_JWKS_TIMEOUT", "ERR_JWKS_INVALID"].includes(error.code);
      if (isTokens) throw new PerdureError("UNAUTHENTICATED", `The token is not valid: ${error.message}.`);
      throw new PerdureError("UNAVAILABLE", `The keys of ${issuer} cannot be fetched: ${messageOf(error)}.`);
    }
  }

  return async (token) => {
    const payload = await payloadOf(token);
    // A claim's own name may hold dots, as one that is a URL does.
    const claim = (name: string): unknown => payload[name] ?? valueAt(payload, name.split("."));
    // If a token has an `aud` claim, it must name this server too, whichever claim is configured.
    for (const name of payload.aud === undefined ? [claims.audience] : [claims.audience, "aud"]) {
      if (![claim(name)].flat().some((named) => [audience].flat().some((ours) => ours === named)))
        throw new PerdureError("UNAUTHENTICATED", `The token's "${name}" claim does not name auth.jwt.audience.`);
    }
    const tenant = claims.tenant && tenantIn(claim(claims.tenant), claims.tenant);
    // One customer must not grant a role in another.
    const mayGrant = (id: string) =>
      (organizations?.includes(id) ?? true) && (!tenant || id === tenant || id === allTenants);
    const granted = namesIn(claim(claims.roles), mayGrant, organizations !== undefined);
    const held = ROLES.filter((role) => granted.some((name) => (renamed ? renamed[name] : name) === role));
    const roles = held.length > 1 ? held.filter((role) => role !== "user") : held;
    const [actor, subject] = [claim(claims.actor), claim(claims.subject)];
    const lacking =
      typeof actor !== "string" || !actor || RESERVED_ACTOR.test(actor)
        ? claims.actor
        : roles.includes("user") && !(subject && typeof subject !== "object")
          ? claims.subject
          : undefined;
    if (lacking) throw new PerdureError("UNAUTHENTICATED", `The token has no usable "${lacking}" claim.`);
    if (roles.length === 0)
      throw new PerdureError("FORBIDDEN", `The token's "${claims.roles}" claim holds no role of this server.`);

    return {
      token,
      tenant: tenant === allTenants ? undefined : tenant,
      actor: String(actor),
      roles,
      relay: false,
      subject: String(subject),
      agents: claim(claims.agents) ? namesIn(claim(claims.agents)) : agents,
    };
  };
}

/**
 * A claim is words with spaces between them, a list, or an object whose keys are the names. Zitadel's roles are such
 * an object, and each has the organizations that granted it by their ids.
 */
function namesIn(claim: unknown, mayGrant = (_id: string) => true, needsGrantor = false): string[] {
  const holds = (grant: unknown) =>
    isJsonObject(grant) ? Object.keys(grant).some(mayGrant) : grant === true && !needsGrantor;
  const items: unknown[] = typeof claim === "string" ? claim.split(" ") : [claim ?? []].flat();
  return items.flatMap((item) => {
    if (isJsonObject(item)) return Object.keys(item).filter((name) => holds(item[name]));
    return needsGrantor ? [] : String(item);
  });
}

/** A token that lacks the claim is refused. It would otherwise span all tenants, as that of anyone who is in none yet. */
function tenantIn(claim: unknown, name: string): string {
  // Keycloak sends `{ acme: { … } }`. The key of `{ id: "acme" }` would put all customers into one tenant.
  const isKeyed = isJsonObject(claim) && Object.values(claim).every(isJsonObject);
  const [only, other] = isKeyed ? Object.keys(claim) : [claim].flat();
  const tenant = typeof only === "string" || Number.isSafeInteger(only) ? String(only) : "";
  if (other === undefined && isTenantName(tenant)) return tenant;
  throw new PerdureError("UNAUTHENTICATED", `The token's "${name}" claim must name exactly one tenant.`);
}
