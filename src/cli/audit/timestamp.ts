import { writeFile } from "node:fs/promises";
import { type Command, InvalidArgumentError } from "commander";
import type { Timestamp } from "../../domain/audit/timestamp.ts";
import { Client } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import { TimestampDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { printResult } from "../core/output.ts";

export const SET_CA = "Name its certificate in audit.seals.timestamp.ca.";

/** It says so where nothing shows who made the token. `remedy` says how that can be checked. */
export function timestampText({ seal, at, authority, trusted }: Omit<Timestamp, "digest" | "token">, remedy: string) {
  const stamped = `Seal ${seal} and all before it existed at ${at}, according to ${authority}`;
  return trusted
    ? `${stamped}, whose certificate is trusted.`
    : `${stamped}. That authority's identity was not checked. ${remedy}`;
}

function sealNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("Give a seal's number, such as 0.");
  return Number(text);
}

export function addTimestamp(program: Command): void {
  clientCommand(program, "timestamp", "show the timestamp that vouches for a seal, and save its token")
    .argument("[seal]", "the seal's number; default: the latest that has a timestamp", sealNumber)
    .option("--output <file>", "write the RFC 3161 token to this file")
    .action(async (seal: number | undefined, options: CommonOptions & { output?: string }) => {
      const { output } = options;
      const { timestamp } = await (await Client.connect(options)).request(TimestampDocument, { seal });
      if (!timestamp) {
        throw new CommandFailure(
          `No timestamp vouches for ${seal === undefined ? "any seal" : `seal ${seal}`} yet. That takes audit.seals.timestamp, and an authority that answers.`,
        );
      }
      if (output !== undefined) await writeFile(output, Buffer.from(timestamp.token, "base64"));
      const openssl = `openssl ts -verify -digest ${timestamp.digest} -token_in -in ${output} -CAfile <certificates>`;
      printResult(options, timestamp, () =>
        [
          timestampText(timestamp, SET_CA),
          output === undefined
            ? `Digest: ${timestamp.digest}`
            : `Wrote the token to ${output}. To check it:\n${openssl}`,
        ].join("\n"),
      );
    });
}
