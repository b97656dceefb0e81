import type { Grant, Role } from "../../domain/core/access.ts";
import { RESERVED_ACTOR } from "../../domain/core/actor.ts";
import { sha256 } from "../../domain/core/digest.ts";
import { badInput, PerdureError } from "../../domain/core/errors.ts";
import type { Caller } from "../../runtime/task/caller.ts";

export interface Principal extends Caller {
  roles: Role[];
  /** The agents that a `user` may use. Like `subject`, it is set only for that role. */
  agents?: string[];
  /** The only tenant in which the roles hold. */
  tenant?: string | undefined;
  /** Whether the caller may choose a tenant. */
  namesTenants: boolean;
}

export interface Credentials {
  authorization: unknown;
  onBehalfOf: unknown;
  /** The tenant that the request is about, where no argument names one. */
  tenant?: unknown;
}

const NAME_MAX_CHARS = 200;

export interface SignIn {
  grants: Grant[];
  /** Verifies a JWT, and returns what it grants. */
  signed?: ((token: string) => Promise<Grant>) | undefined;
}

/** Static tokens are looked up by digest, so the time that a lookup takes says nothing about them. */
export class Authenticator {
  private grants = new Map<string, Grant>();

  private signed: SignIn["signed"];

  constructor(signIn: SignIn) {
    this.replace(signIn);
  }

  replace({ grants, signed }: SignIn): void {
    this.signed = signed;
    this.grants = new Map(grants.map((grant) => [sha256(grant.token), grant]));
  }

  async authenticate({ authorization, onBehalfOf }: Credentials): Promise<Principal> {
    const token = typeof authorization === "string" ? /^Bearer +(\S.*)$/i.exec(authorization.trim())?.[1] : undefined;
    if (!token) throw new PerdureError("UNAUTHENTICATED", 'No token was sent. Send "Authorization: Bearer <token>".');
    const grant =
      this.grants.get(sha256(token)) ?? (token.split(".").length === 3 ? await this.signed?.(token) : undefined);
    if (!grant) throw new PerdureError("UNAUTHENTICATED", "The token is not one that this server knows.");

    const person = onBehalfOf === undefined || onBehalfOf === null ? undefined : personNamed(grant, onBehalfOf);
    const { actor: id, roles, tenant } = grant;
    const actor = { id, roles, ...(person !== undefined && { onBehalfOf: person }) };
    if (!roles.includes("user")) return { actor, roles, tenant, namesTenants: tenant === undefined };
    if (grant.relay && person === undefined) {
      throw badInput("This token relays for end users, so it must name one in Perdure-On-Behalf-Of.");
    }
    // The same name in another tenant is another person, so only a relay may choose.
    const namesTenants = tenant === undefined && grant.relay;
    return { actor, roles, tenant, namesTenants, subject: person ?? grant.subject ?? id, agents: grant.agents ?? [] };
  }
}

function personNamed(grant: Grant, name: unknown): string {
  if (!grant.relay) throw new PerdureError("FORBIDDEN", "Only a token marked as a relay may act on someone's behalf.");
  const person = typeof name === "string" ? name.trim() : "";
  if (person === "" || person.length > NAME_MAX_CHARS || RESERVED_ACTOR.test(person)) {
    throw badInput(`A person's name has 1 to ${NAME_MAX_CHARS} characters and no reserved prefix.`);
  }
  return person;
}

/** What requests are counted under. Two tenants may have actors of the same name. */
export const callerKey = ({ actor, tenant }: Principal): string => JSON.stringify([tenant, actor.id]);
