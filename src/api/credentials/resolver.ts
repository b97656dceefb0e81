import { Args, ArgsType, Ctx, FieldResolver, Mutation, ObjectType, Query, Resolver, Root } from "type-graphql";
import { hasPermission, type Permission } from "../../domain/core/access.ts";
import { badInput, PerdureError } from "../../domain/core/errors.ts";
import {
  consenterOf,
  type Holder,
  holdersOf,
  type Level,
  requireCredentialName,
  requireCredentialValue,
  serverOfConsent,
} from "../../domain/credentials/credential.ts";
import type { CredentialWait } from "../../domain/credentials/feature.ts";
import type { TaskSummary } from "../../domain/summary/task-summary.ts";
import type { Task } from "../../domain/task/task.ts";
import type { TaskCredentials } from "../../runtime/credentials/access.ts";
import type { Consents } from "../../runtime/credentials/consents.ts";
import type { Vault } from "../../runtime/credentials/vault.ts";
import { actorFor } from "../../runtime/task/caller.ts";
import type { Context } from "../core/context.ts";
import { enumType, NonNull, Nullable } from "../core/decorators.ts";
import { ownSubject } from "../core/end-users.ts";
import { Needs, NeedsUnlessOwn, requirePermission } from "../core/permissions.ts";
import { DateTimeScalar } from "../core/scalars.ts";
import { TenantField } from "../core/tenancy.ts";
import { TaskType } from "../tasks/types.ts";

declare module "../core/services.ts" {
  interface Services {
    vault: Vault;
    consents: Consents;
    credentials: TaskCredentials;
  }
}

const LevelEnum = enumType<Uppercase<Level>>("CredentialLevel", "Who holds a credential.", {
  SUBJECT: "One end user holds it.",
  TENANT: "A tenant holds it, for all of its tasks.",
  DEPLOYMENT: "The deployment holds it, for all tasks.",
});

@ObjectType("Credential", { description: "A secret that is kept outside the log. No query returns its value." })
class CredentialType {
  @NonNull(() => String, "Its name. The consent to an MCP server is named `mcp:<server>`.") name!: string;
  @NonNull(() => LevelEnum, "Who holds it.") level!: string;
  @NonNull(() => DateTimeScalar, "When it was last set.") setAt!: Date;
}

@ObjectType("CredentialRequest", { description: "A credential or a consent that a task waits for." })
class CredentialRequestType {
  @NonNull(() => String, "The credential's name.") name!: string;
  @Nullable(() => String, "The MCP server that needs consent. It is null if `setCredential` is what helps.")
  server!: string | null;
  @Nullable(
    () => String,
    "The address at which a person consents, which works for 24 hours. It is null for a caller who may not consent.",
  )
  link!: string | null;
}

@ArgsType()
class HolderArgs {
  @TenantField() tenant?: string | null;
  @Nullable(() => String, "The subject. With none it is the tenant, and with no tenant either the deployment.")
  subject?: string | null;
}

@ArgsType()
class NameArgs extends HolderArgs {
  @NonNull(() => String, "The credential's name: 1 to 64 letters, digits, _, . or -.") name!: string;
}

@ArgsType()
class ValueArgs extends NameArgs {
  @NonNull(() => String, "The secret, of at most 8,000 bytes.") value!: string;
}

const permissionFor = (level: Level): Permission => (level === "deployment" ? "administer" : "steer");

/** The holder that a request names, with the services of its tenant. A subject that is not known has no holder. */
async function holderOf(given: Context, { subject: named = null }: HolderArgs, lookup: "ensure" | "byName") {
  const context = given.narrowed();
  const { log, keyring, vault, deployment } = context.services;
  const name = ownSubject(context.principal, named);
  if (name?.trim() === "") throw badInput("The subject is empty. Name one, or leave it out.");
  const subject = name === null ? null : await keyring[lookup](name);
  if (subject === undefined) return undefined;
  const [holder] = holdersOf({ subjectRef: subject?.ref ?? null, keyRef: log.tenantRef ?? undefined });
  return { holder, vault, deployment, actor: actorFor(context.principal, subject) };
}

const isForModel = ({ services }: Context, name: string) =>
  [...services.deployment().models.values()].some(({ credentials }) => credentials.includes(name));

function requireMayChange(context: Context, { level }: Holder): void {
  if (context.principal.subject === undefined)
    requirePermission(context, permissionFor(level), `Changing a credential of the ${level}`);
}

@Resolver()
export class CredentialResolver {
  @NeedsUnlessOwn("inspect")
  @Query(() => [CredentialType], {
    description: "Lists the credentials of one subject, one tenant or the deployment, by name and with no values.",
  })
  async credentials(@Args(() => HolderArgs) args: HolderArgs, @Ctx() context: Context): Promise<CredentialType[]> {
    const found = await holderOf(context, args, "byName");
    if (!found) return [];
    const level = found.holder.level.toUpperCase();
    return (await found.vault.list(found.holder)).map(({ name, setAt }) => ({ name, level, setAt: new Date(setAt) }));
  }

  @NeedsUnlessOwn("steer")
  @Mutation(() => Boolean, {
    description:
      "Stores a secret, encrypted and outside the log, in the place of any of that name. Tasks that wait for it go on. The deployment's needs the role admin.",
  })
  async setCredential(@Args(() => ValueArgs) args: ValueArgs, @Ctx() context: Context) {
    const { name, value } = args;
    requireCredentialName(name);
    requireCredentialValue(value);
    const byEndUser = context.principal.subject !== undefined;
    if (byEndUser && isForModel(context, name))
      throw new PerdureError("FORBIDDEN", "An end user cannot set a model's credential.");
    const found = await holderOf(context, args, "ensure");
    if (!found) return false;
    const { holder, vault, actor } = found;
    requireMayChange(context, holder);
    await vault.exclusively(holder, name, () => vault.set(actor, holder, name, value, byEndUser));
    return true;
  }

  @NeedsUnlessOwn("steer")
  @Mutation(() => Boolean, { description: "Deletes a credential or a consent, and says whether there was one." })
  async removeCredential(@Args(() => NameArgs) args: NameArgs, @Ctx() context: Context) {
    const found = await holderOf(context, args, "byName");
    if (!found) return false;
    const { holder, vault, actor } = found;
    requireMayChange(context, holder);
    const isEndUser = context.principal.subject !== undefined;
    // Their tenant's key would then pay for them.
    if (isEndUser && isForModel(context, args.name) && (await vault.has([holder], args.name, "model")))
      throw new PerdureError("FORBIDDEN", "An end user cannot remove a model's credential.");
    return vault.exclusively(holder, args.name, () => vault.remove(actor, holder, args.name));
  }
}

@Resolver(() => TaskType)
export class TaskCredentialFields {
  @Needs("follow")
  @FieldResolver(() => [CredentialRequestType], {
    description: "The credentials and consents that the task, or a child that it waits for, lacks.",
  })
  async credentialRequests(@Root() summary: TaskSummary, @Ctx() context: Context): Promise<CredentialRequestType[]> {
    const mayWait = summary.waitingFor.some((reason) => reason === "CREDENTIAL" || reason === "CHILDREN");
    if (!mayWait && summary.needs !== "tools") return [];
    const { principal, services } = context;
    const task = await context.stateOf(summary);
    const actor = actorFor(principal, await services.log.ownerOf(task));
    const waits = new Map((await waitsWithin(task, context)).map((wait) => [wait.name, wait]));
    return [...waits.values()].map(({ name, level = "subject", refused }) => {
      const [server = null, holder] = [serverOfConsent(name), consenterOf(task, level)];
      const mayConsent =
        principal.subject === undefined
          ? hasPermission(principal.roles, permissionFor(holder.level)) && (holder.ref !== null || context.spansTenants)
          : holder.level === "subject";
      const link = server && mayConsent ? services.consents.linkFor(actor, holder, server, refused) : null;
      return { name, server, link };
    });
  }
}

/** An end user sees no child, and may be the only one who can give what it lacks. A child has its parent's holders. */
async function waitsWithin(task: Task, context: Context): Promise<CredentialWait[]> {
  const { log, tasks } = context.services;
  const waits = [...task.credentials.awaited];
  context.chargeRows(task.delegation.children.length);
  for (const { child } of task.delegation.children) {
    const folded = await log.unlessDamaged(() => tasks.loadOfAnyAgent(child));
    if (folded) waits.push(...(await waitsWithin(folded.task, context)));
  }
  return waits;
}
