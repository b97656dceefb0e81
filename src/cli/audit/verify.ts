import type { Command } from "commander";
import { verifyBundle } from "../../domain/audit/bundle.ts";
import { signingKeyId } from "../../domain/audit/seal.ts";
import { counted } from "../../domain/core/text.ts";
import { anchorIn } from "../../infra/audit/anchors.ts";
import { readLines, readTextFile } from "../../infra/core/text-file.ts";
import { Client } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import {
  RotateSigningKeyDocument,
  SealLogDocument,
  SigningKeysDocument,
  type VerificationFragment,
  VerifyLogDocument,
  VerifyTaskDocument,
} from "../core/operations.ts";
import type { CommonOptions } from "../core/options.ts";
import { clientCommand } from "../core/options.ts";
import { print, printResult } from "../core/output.ts";
import { progressPrinter } from "../core/progress.ts";

type Options = CommonOptions & { deep?: boolean; seals?: string; bundle?: string; key?: string; rotate?: boolean };

export function addVerify(program: Command): void {
  clientCommand(program, "verify [task]", "check that the log, or one task, is as it was stored")
    .option("--deep", "also check the read models against the log")
    .option("--seals <file>", "a file of seals kept elsewhere; the log must contain the last")
    .option("--bundle <file>", "check an evidence bundle instead, with no server")
    .option("--key <file>", "the public keys for a bundle, from perdure signing-keys")
    .action((task: string | undefined, options: Options, command: Command) => {
      if (!options.bundle !== !options.key) command.error("error: --bundle and --key go together");
      return options.bundle && options.key ? checkBundle(options.bundle, options.key, options) : verify(task, options);
    });
  clientCommand(program, "seal", "sign a seal over every event stored so far").action(async (options: Options) => {
    const { sealLog } = await (await Client.connect(options)).request(SealLogDocument, {});
    print(sealLog || options.json ? JSON.stringify(sealLog) : "The log is empty.");
  });
  clientCommand(program, "signing-keys", "print the public keys of the seals")
    .option("--rotate", "first make a new key, and retire the old one")
    .action(async (options: Options) => {
      const client = await Client.connect(options);
      if (options.rotate) await client.request(RotateSigningKeyDocument, {});
      const { signingKeys } = await client.request(SigningKeysDocument, {});
      printResult(options, signingKeys, () =>
        signingKeys
          .map(({ publicKey }) => publicKey)
          .join("")
          .trim(),
      );
    });
}

async function verify(id: string | undefined, options: Options): Promise<void> {
  const client = await Client.connect(options);
  const found =
    id === undefined ? await verifyLog(client, options) : (await client.request(VerifyTaskDocument, { id })).verifyTask;
  const { events, seal, unsealedEvents, problems } = found;
  const lines = problems.map(problemLine);
  const sealed = seal
    ? `Seal ${seal.number} of ${seal.at} covers ${unsealedEvents === 0 ? "them all" : `all but the last ${unsealedEvents}`}.`
    : "None is sealed yet.";
  printResult(
    options,
    found,
    () =>
      lines.join("\n") ||
      `Intact: ${events} events. ${sealed}${options.deep ? " The read models agree with them." : ""}`,
  );
  if (!found.ok)
    throw new CommandFailure(
      `Verification failed, in ${counted(problems.length, "place")}${found.mayHaveMore ? " or more. Only the first are listed" : ""}.`,
    );
}

function problemLine({ stream, revision, message }: VerificationFragment["problems"][number]): string {
  return stream === null ? message : `${stream}${revision === null ? "" : `, revision ${revision}`}: ${message}`;
}

async function verifyLog(client: Client, { deep, seals }: Options): Promise<VerificationFragment> {
  const anchor = seals && (await anchorIn(seals));
  if (seals && !anchor) throw new CommandFailure(`${seals} holds no seal.`);
  const progress = progressPrinter();
  for await (const { verification: it } of client.subscribe(VerifyLogDocument, { deep, anchor })) {
    if (it.done) return it;
    progress(
      it.comparedEvents > 0 ? `Compared ${it.comparedEvents} of ${it.events} events` : `Checked ${it.events} events`,
    );
  }
  throw new CommandFailure("The server stopped before the end.");
}

async function checkBundle(file: string, keyFile: string, options: Options): Promise<void> {
  const written = await readTextFile(keyFile);
  const keys = (written.match(/-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----/g) ?? []).map((publicKey) => ({
    publicKey,
    id: signingKeyId(publicKey),
  }));
  if (keys.length === 0)
    throw new CommandFailure(`${keyFile} holds no public key. Save the output of "perdure signing-keys" in it.`);
  const found = await verifyBundle(readLines(file), keys);
  const withheld = found.withheld > 0 ? ` The content of ${found.withheld} is erased or withheld.` : "";
  printResult(
    options,
    found,
    () =>
      `Intact: task ${found.task}, ${found.events} events, under seal ${found.seal.number} of ${found.seal.at}.${withheld}`,
  );
}
