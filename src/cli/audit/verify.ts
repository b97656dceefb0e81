import type { Command } from "commander";
import { counted } from "../../domain/core/text.ts";
import { anchorIn } from "../../infra/audit/anchors.ts";
import { Client } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import {
  LastVerificationDocument,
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
import { addTimestamp, SET_CA, timestampText } from "./timestamp.ts";
import { verifyOffline } from "./verify-offline.ts";

type Options = CommonOptions & {
  deep?: boolean;
  seals?: string;
  bundle?: string;
  key?: string;
  ca?: string;
  last?: boolean;
  rotate?: boolean;
};

export function addVerify(program: Command): void {
  clientCommand(program, "verify [task]", "check that the log, or one task, is as it was stored")
    .option("--deep", "also check the read models against the log")
    .option("--seals <file>", "a file of seals kept elsewhere; the log must contain the last")
    .option("--last", "show the result of the last scheduled verification instead")
    .option("--bundle <file>", "check an evidence bundle or a period package instead, with no server")
    .option("--key <file>", "the public keys for a bundle, from perdure signing-keys")
    .option("--ca <file>", "the certificates of the timestamp authorities that a bundle's timestamps must come from")
    .action((task: string | undefined, options: Options, command: Command) => {
      if (!options.bundle !== !options.key) command.error("error: --bundle and --key go together");
      if (options.ca !== undefined && !options.bundle)
        command.error("error: --ca goes with --bundle. A server takes it from audit.seals.timestamp.ca");
      if (options.last && (task !== undefined || options.bundle || options.deep || options.seals))
        command.error("error: --last only shows a result, so it goes with no task and no other check");
      if (options.last) return showLast(options);
      return options.bundle && options.key
        ? verifyOffline(options.bundle, options.key, options)
        : verify(task, options);
    });
  clientCommand(program, "seal", "sign a seal over every event stored so far").action(async (options: Options) => {
    const { sealLog } = await (await Client.connect(options)).request(SealLogDocument, {});
    print(sealLog || options.json ? JSON.stringify(sealLog) : "The log is empty.");
  });
  addTimestamp(program);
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
  const { events, seal, unsealedEvents, problems, timestamp } = found;
  const lines = problems.map(problemLine);
  const sealed = seal
    ? `Seal ${seal.number} of ${seal.at} covers ${unsealedEvents === 0 ? "them all" : `all but the last ${unsealedEvents}`}.`
    : "None is sealed yet.";
  const stamped = timestamp ? `\n${timestampText(timestamp, SET_CA)}` : "";
  printResult(
    options,
    found,
    () =>
      lines.join("\n") ||
      `Intact: ${events} events. ${sealed}${options.deep ? " The read models agree with them." : ""}${stamped}`,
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

async function showLast(options: Options): Promise<void> {
  const client = await Client.connect(options);
  const { lastVerification: last, nextVerificationAt: next } = await client.request(LastVerificationDocument, {});
  if (!last) {
    const reason = next ? `The first is due at ${next}.` : "Set audit.verify.cron in the config.";
    throw new CommandFailure(`No scheduled verification has run yet. ${reason}`);
  }
  const { ok, finishedAt, newEvents, oldEvents, segments, problems } = last;
  const checked = `${counted(newEvents, "new event")}, ${counted(oldEvents, "older event")} and ${counted(segments, "archive segment")}`;
  printResult(options, last, () =>
    [
      `${ok ? "Passed" : "Failed"} at ${finishedAt}. It checked ${checked}.`,
      ...problems.map(problemLine),
      next ? `The next is due at ${next}.` : "No other is scheduled.",
    ].join("\n"),
  );
  if (!ok) throw new CommandFailure(`Verification failed, in ${counted(problems.length, "place")}.`);
}
