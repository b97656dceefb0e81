import type { Client } from "../core/client.ts";
import { CredentialRequestsDocument, type CredentialRequestsQuery } from "../core/operations.ts";
import { taskPart } from "../core/records.ts";

type CredentialRequest = NonNullable<CredentialRequestsQuery["task"]>["credentialRequests"][number];

export async function credentialRequestsOf(client: Client, id: string): Promise<CredentialRequest[]> {
  return (await taskPart(client, CredentialRequestsDocument, { id })).credentialRequests;
}

/** Says how a person gives what the task waits for. */
export function remedyFor({ name, server, link }: CredentialRequest): string {
  if (server === null)
    return `Set it with "perdure credentials set ${name}", and --subject or --tenant if it is theirs.`;
  return link ? `To give consent to ${server}, open ${link}` : `An operator can give consent to ${server}.`;
}
