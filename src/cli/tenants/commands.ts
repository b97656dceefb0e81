import { type Command, Option } from "commander";
import { eraseNamed } from "../audit/erase.ts";
import { Client } from "../core/client.ts";
import {
  EraseTenantDocument,
  SetTenantLimitsDocument,
  type TenantFragment,
  TenantsDocument,
} from "../core/operations.ts";
import { type CommonOptions, clientCommand, positiveNumber, wholeNumber } from "../core/options.ts";
import { oneLine, printTable } from "../core/output.ts";
import { allPages, pagesOf } from "../core/records.ts";

interface LimitOptions extends CommonOptions {
  concurrency?: number;
  dayUsd?: number;
  dayTokens?: number;
  monthUsd?: number;
  monthTokens?: number;
  reset?: boolean;
}

const LIMITS = ["concurrency", "dayUsd", "dayTokens", "monthUsd", "monthTokens"] as const;

export function addTenants(program: Command): void {
  clientCommand(program, "tenants", "list the tenants, with their limits and what they have spent").action(
    async (options: CommonOptions) => {
      printTenants(options, await allPages(pagesOf(await Client.connect(options), TenantsDocument, {})));
    },
  );
  const parent = program.command("tenant").description("set a tenant's limits, or erase it");
  clientCommand(
    parent,
    "limit <name>",
    "set a tenant's limits, or with the name default those of all, without a restart",
  )
    .option("--concurrency <count>", "how many of its tasks may run at once", wholeNumber(1))
    .option("--day-usd <amount>", "the most cost in a day", positiveNumber)
    .option("--day-tokens <count>", "the most tokens in a day", wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .option("--month-usd <amount>", "the most cost in a month", positiveNumber)
    .option("--month-tokens <count>", "the most tokens in a month", wholeNumber(1, Number.MAX_SAFE_INTEGER))
    .addOption(new Option("--reset", "go back to the limits in the config").conflicts([...LIMITS]))
    .action(limit);
  clientCommand(parent, "erase <name>", "erase the text of a tenant for good, and cancel its tasks")
    .option("--yes", "do not ask first")
    .action((name: string, options: CommonOptions, command: Command) =>
      eraseNamed(EraseTenantDocument, "tenant", name, options, command),
    );
}

async function limit(name: string, options: LimitOptions, command: Command): Promise<void> {
  const { concurrency, dayUsd, dayTokens, monthUsd, monthTokens, reset } = options;
  if (!reset && LIMITS.every((each) => options[each] === undefined)) command.error("error: give a limit, or --reset");
  const client = await Client.connect(options);
  const spend = { day: { usd: dayUsd, tokens: dayTokens }, month: { usd: monthUsd, tokens: monthTokens } };
  const change = reset ? { spend: null, concurrency: null } : { spend, concurrency };
  printTenants(options, [(await client.request(SetTenantLimitsDocument, { name, ...change })).tenant]);
}

function printTenants(options: CommonOptions, tenants: TenantFragment[]): void {
  const rows = tenants.map(({ name, concurrency, spendCaps }) => [
    oneLine(name, 200),
    String(concurrency ?? ""),
    spendCaps.map(({ spent, limit: most, measure, period }) => `${spent} of ${most} ${measure} a ${period}`).join(", "),
  ]);
  printTable(options, tenants, ["NAME", "CONCURRENCY", "SPENT"], rows, "No tenants.");
}
