import { text } from "node:stream/consumers";
import type { Command } from "commander";
import { Client } from "../core/client.ts";
import { CommandFailure } from "../core/failure.ts";
import { CredentialsDocument, RemoveCredentialDocument, SetCredentialDocument } from "../core/operations.ts";
import { type CommonOptions, clientCommand } from "../core/options.ts";
import { oneLine, printResult, printTable } from "../core/output.ts";
import { askSecret } from "../core/terminal.ts";

type Options = CommonOptions & { subject?: string };

export function addCredentials(program: Command): void {
  const parent = program.command("credentials").description("set, list and remove the secrets that tasks use");
  const command = (usage: string, description: string) =>
    clientCommand(parent, usage, description).option(
      "--subject <subject>",
      "this end user's; default: the tenant's, or with no tenant the deployment's",
    );

  command("set <name>", "store a secret, which is asked for or read from standard input")
    // Commander would otherwise refuse a value here without saying where it goes.
    .allowExcessArguments()
    .action(async (name: string, options: Options, given: Command) => {
      if (given.args.length > 1)
        given.error("error: a value in a command would stay in the shell's history. Give it on standard input");
      const client = await Client.connect(options);
      const typed = process.stdin.isTTY ? await askSecret("Value: ") : await text(process.stdin);
      await client.request(SetCredentialDocument, { name, value: typed?.trim() ?? "", subject: options.subject });
      printResult(options, { name }, () => `The credential ${name} is set.`);
    });

  command("list", "list credentials by name, with no values").action(async (options: Options) => {
    const client = await Client.connect(options);
    const { credentials } = await client.request(CredentialsDocument, { subject: options.subject });
    const rows = credentials.map(({ name, level, setAt }) => [name, level.toLowerCase(), setAt.slice(0, 19)]);
    printTable(options, credentials, ["NAME", "HELD BY", "SET (UTC)"], rows, "No credentials.");
  });

  command("remove <name>", "delete a credential, or the consent mcp:<server>").action(
    async (name: string, options: Options) => {
      const client = await Client.connect(options);
      const { removeCredential } = await client.request(RemoveCredentialDocument, { name, subject: options.subject });
      if (!removeCredential)
        throw new CommandFailure(`There is no credential ${oneLine(name, 80)} here. Check --subject and --tenant.`);
      printResult(options, { name }, () => `The credential ${name} is removed.`);
    },
  );
}
