import { unescape as percentDecoded } from "node:querystring";
import { isJsonObject } from "../../domain/core/json.ts";
import { SDK_PROVIDERS } from "../ai-sdk/providers.ts";
import { fixedIn, type ValuesOrRefs } from "../core/credential-refs.ts";
import type { Environment } from "../core/environment.ts";
import { secretsAmong } from "../core/secrets.ts";
import { customHeaders } from "../providers/address.ts";
import type { Settings } from "./schema.ts";

/** A password such as "postgres" is also a word, and hiding it would spoil every text that has it. */
const isUnlikeAWord = (value: string) => value.length >= 12 || (value.length >= 8 && /\d/.test(value));

const SECRET_VARIABLES = [
  ...["OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_WEBHOOK_SECRET"],
  ...Object.values(SDK_PROVIDERS).flatMap(({ account }) => account?.keyVariables ?? []),
  ...["PERDURE_MASTER_KEY", "PERDURE_NEW_MASTER_KEY", "PERDURE_TOKEN", "PGPASSWORD"],
];

const CREDENTIAL_VARIABLE = /(API_KEY|ACCESS_KEY|PRIVATE_KEY|SECRET|TOKEN(_BEDROCK)?)$/;

function secretsOfProcess(environment: Environment): (string | undefined)[] {
  const urls = [environment.DATABASE_URL, environment.DATABASE_DIRECT_URL, environment.EVENTSTORE_URL];
  const passwords = urls.flatMap((url = "") => {
    // Not by `URL`, which refuses an address that lists several hosts.
    const written = /^[^/]*\/\/[^:/]*:([^/]*)@/.exec(url)?.[1] ?? /[?&]password=([^&]*)/.exec(url)?.[1] ?? "";
    return [written, percentDecoded(written)];
  });
  const otlpHeaders = [environment.OTEL_EXPORTER_OTLP_HEADERS, environment.OTEL_EXPORTER_OTLP_TRACES_HEADERS].flatMap(
    (list = "") => [...new URLSearchParams(list.replaceAll("+", "%2B").replaceAll(",", "&"))],
  );
  return [
    ...SECRET_VARIABLES.map((name) => environment[name]?.trim()),
    ...passwords,
    ...secretsAmong([...Object.entries(customHeaders(environment)), ...otlpHeaders]),
  ];
}

/** The values in the config and the environment that must be kept out of the log. */
export function secretsIn(settings: Settings, environment: Environment): string[] {
  const found = secretsOfProcess(environment);

  const { models, tools, mcpServers, auth, features } = settings;
  // A model of the AI SDK holds its own credentials, which its package usually takes from variables with such names.
  if (Object.values(models).some(({ use }) => use))
    found.push(
      ...Object.entries(environment).flatMap(([name, value]) => (CREDENTIAL_VARIABLE.test(name) ? value : [])),
    );
  const visit = (value: unknown, key: string): void => {
    if (typeof value === "string" && ["apiKey", "token", "secret"].includes(key)) found.push(value);
    else if (Array.isArray(value)) for (const each of value) visit(each, key);
    else if (!isJsonObject(value) || ["input", "params", "context", "use"].includes(key)) return;
    else if (key === "headers" || key === "env")
      found.push(...secretsAmong(Object.entries(fixedIn(value as ValuesOrRefs))));
    else for (const [name, inner] of Object.entries(value)) visit(inner, name);
  };
  visit(
    [
      ...[models, tools, mcpServers].flatMap(Object.values),
      auth,

      ...features.flatMap((feature) => feature.withSecrets?.(settings) ?? []),
    ],
    "",
  );
  return [
    ...features.flatMap((feature) => feature.secrets?.(settings) ?? []),
    ...found.flatMap((value) => (value && isUnlikeAWord(value.replace(/^\w+ +/, "")) ? [value] : [])),
  ];
}
