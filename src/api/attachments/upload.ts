import { z } from "zod";
import { parseInput } from "../../domain/core/errors.ts";
import { checkName } from "../../runtime/core/limits.ts";
import type { Context } from "../core/context.ts";
import { ownSubject } from "../core/end-users.ts";
import { logRefusals, requirePermission } from "../core/permissions.ts";
import type { Upload } from "../transport/local.ts";
import { publicAttachment } from "./fields.ts";

const name = z.string().optional();
const aboutSchema = z.strictObject({ name, subject: name, tenant: name });

/** Checks the caller and what they say about a file, before its bytes are read. Gives the function that stores it. */
export function admitUpload(caller: Context, about: { tenant?: unknown }) {
  return logRefusals(caller, "upload", { tenant: about.tenant }, async () => {
    requirePermission(caller, "converse", "An upload");
    const given = parseInput(aboutSchema, { ...about });
    for (const [key, value] of Object.entries(given)) checkName(`"${key}"`, value, caller.services.limits);
    const { attachments } = (await caller.inTenant(given.tenant)).services;
    const subject = ownSubject(caller.principal, given.subject ?? null);
    return async (bytes: Buffer, type: string | undefined) =>
      publicAttachment(await attachments.upload({ bytes, type, name: given.name }, subject));
  });
}

export const upload: Upload = async (context, bytes, { type, ...about }) =>
  (await admitUpload(context, about))(bytes, type);
