import { z } from "zod";
import { isJsonObject } from "../../domain/core/json.ts";
import { CREDENTIAL_NAME, CREDENTIAL_NAME_RULE } from "../../domain/credentials/credential.ts";
import { ToolError } from "../../runtime/tools/contract.ts";
import { headerName, secret, section } from "./config-fields.ts";

/** Names a credential in the place of a fixed value. `scheme` goes before the value, with a space. */
const refSchema = section({
  credential: z.string().regex(CREDENTIAL_NAME, CREDENTIAL_NAME_RULE),
  scheme: headerName.optional(),
});
type CredentialRef = z.output<typeof refSchema>;

/** Headers or variables, each of which is fixed or names a credential. */
export type ValuesOrRefs = Record<string, string | CredentialRef>;

const error = "expected a text, or { credential: name } with an optional scheme such as Bearer";

export const secretOrRef = z.union([secret, refSchema], { error });
export const headersOrRefs = z.record(headerName, secretOrRef).default({});

const asText = z.preprocess((value: unknown) => (isJsonObject(value) ? value : String(value)), z.string());
export const variablesOrRefs = z.record(z.string(), z.union([asText, refSchema], { error })).default({});

export function fixedIn(values: ValuesOrRefs): Record<string, string> {
  return Object.fromEntries(Object.entries(values).filter((entry): entry is [string, string] => !isRef(entry[1])));
}

export function credentialsIn(...all: ValuesOrRefs[]): string[] {
  return [...new Set(all.flatMap(Object.values).flatMap((value) => (isRef(value) ? value.credential : [])))];
}

export const isRef = (value: unknown): value is CredentialRef => isJsonObject(value);

type GetCredential = (name: string) => Promise<string>;

export async function resolveVariables(values: ValuesOrRefs, get: GetCredential): Promise<Record<string, string>> {
  const resolved = fixedIn(values);
  for (const [name, value] of Object.entries(values))
    if (isRef(value)) resolved[name] = (value.scheme ? `${value.scheme} ` : "") + (await get(value.credential));
  return resolved;
}

export function resolveHeaders(values: ValuesOrRefs, get: GetCredential): Promise<Record<string, string>> {
  return resolveVariables(values, async (name) => {
    const { data } = secret.safeParse(await get(name));
    if (data !== undefined) return data;
    throw new ToolError(`The credential ${name} cannot be sent in a header, which takes one line of printable ASCII.`);
  });
}
