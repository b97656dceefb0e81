import { existsSync } from "node:fs";
import { dirname, extname, resolve } from "node:path";
import { createJiti } from "jiti";
import { parseDocument } from "yaml";
import { messageOf } from "../../domain/core/errors.ts";
import { isJsonObject } from "../../domain/core/json.ts";
import type { Environment } from "../core/environment.ts";
import { SetupError } from "../core/setup-error.ts";
import { readTextFile } from "../core/text-file.ts";
import { cachedCompiler } from "./compile-cache.ts";
import { invalidConfig, type ResolvedConfig, resolveConfig } from "./resolve.ts";
import { expandVariables, readScalars } from "./variables.ts";

const CODE_ENDINGS = [".ts", ".mts", ".mjs", ".js"];
const DATA_ENDINGS = [".yaml", ".yml", ".json"];
export const CONFIG_ENDINGS = [...CODE_ENDINGS, ...DATA_ENDINGS];

export function findConfigFile(named: string | undefined): string {
  if (named !== undefined) {
    if (!existsSync(named)) throw new SetupError(`There is no config file ${resolve(named)}.`);
    return resolve(named);
  }
  const [found, other] = CONFIG_ENDINGS.map((ending) => `perdure.config${ending}`).filter((name) => existsSync(name));
  if (other) throw new SetupError(`Both ${found} and ${other} are here. Remove one, or choose with --config.`);
  if (found) return resolve(found);
  throw new SetupError(
    `There is no perdure.config.{ts,mjs,js,yaml,json} in ${process.cwd()}. Write one, name one with --config, or try "perdure demo".`,
  );
}

/** `library` is what the config gets when it imports "perdure", so that it works wherever the file lies. */
export async function loadConfigFile(
  file: string,
  library: object,
  environment: Environment,
  cache?: string,
): Promise<ResolvedConfig> {
  const ending = extname(file).toLowerCase();
  if (!CONFIG_ENDINGS.includes(ending))
    throw new SetupError(`${file} must end in one of: ${CONFIG_ENDINGS.join(", ")}.`);
  const isCode = CODE_ENDINGS.includes(ending);
  let loaded: unknown;
  try {
    loaded = isCode ? (await importFresh(file, library, cache)).default : parseYaml(await readTextFile(file));
  } catch (error) {
    throw new SetupError(`Cannot load ${file}: ${messageOf(error).split("\nRequire stack")[0]}`);
  }
  if (!isJsonObject(loaded)) {
    throw invalidConfig(file, [
      `it must ${isCode ? "export as its default" : "hold"} an object with models and agents`,
    ]);
  }
  const { config, problems } = isCode ? { config: loaded, problems: [] } : expandVariables(loaded, environment);
  if (problems.length > 0) throw invalidConfig(file, problems);
  return resolveConfig(isCode ? config : readScalars(config), file, environment, dirname(file));
}

/** YAML is a superset of JSON, and its parser gives line numbers and refuses a key that is written twice. */
function parseYaml(text: string): unknown {
  const document = parseDocument(text, { merge: true });
  // The parser goes on to quote the lines around the place, which may hold a secret.
  const unquoted = ({ message }: Error) => message.replace(/:\n.*/s, ".");
  for (const warning of document.warnings) process.emitWarning(unquoted(warning));
  const [error] = document.errors;
  if (error) throw new Error(unquoted(error));
  return document.toJS();
}

/** Runs a TypeScript or JavaScript module anew each time. A `cache` folder spares a restart the compiler. */
export async function importFresh(file: string, library: object, cache?: string): Promise<Record<string, unknown>> {
  const jiti = createJiti(file, {
    moduleCache: false,
    fsCache: false,
    ...(cache !== undefined && { transform: cachedCompiler(cache) }),
    interopDefault: false,
    virtualModules: { perdure: library },
  });
  const exported = await jiti.evalModule(await readTextFile(file), {
    filename: file,
    async: true,
    forceTranspile: true,
  });
  return isJsonObject(exported) && exported.__esModule ? exported : { default: exported };
}
