import { type Command, InvalidArgumentError, Option } from "commander";
import { inexactNumberProblem, type Json, parseJson } from "../../domain/core/json.ts";
import { isoTime, parseDuration } from "../../domain/core/time.ts";
import { parseTime } from "../../domain/core/zone.ts";
import { DEFAULT_DATA_FOLDER } from "../../infra/core/data-folder.ts";
import type { ProcessRole } from "../../runtime/cluster/ports.ts";
import type { ClientOptions } from "./client.ts";

export interface CommonOptions extends ClientOptions {
  json?: boolean;
}

export interface ServerOptions {
  data: string;
  host: string;
  port: number;
  roles?: ProcessRole[];
  resetReadModels?: boolean;
}

/** Adds a command that calls a running server, with the options for connecting to it. */
export function clientCommand(program: Command, usage: string, description: string): Command {
  return program
    .command(usage)
    .description(description)
    .optionsGroup("Connection:")
    .addOption(new Option("--url <url>", "the server; default: the one that uses the data folder").env("PERDURE_URL"))
    .addOption(
      new Option("--token <token>", "the API token; default: the admin token in the data folder").env("PERDURE_TOKEN"),
    )
    .addOption(
      new Option("--tenant <name>", "act in this tenant only; default: the token's own, or all").env("PERDURE_TENANT"),
    )
    .option("--data <dir>", "a local server's data folder", DEFAULT_DATA_FOLDER)
    .optionsGroup("Options:")
    .option("--json", "print JSON");
}

export function serverCommand(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .option("--data <dir>", "where the embedded database and generated secrets are kept", DEFAULT_DATA_FOLDER)
    .option("--host <host>", "the address to listen on", "127.0.0.1")
    .option("--port <port>", "the port to listen on; 0 picks a free one", wholeNumber(0, 65_535), 4000);
}

export function wholeNumber(min: number, max = 2 ** 31 - 1): (text: string) => number {
  return (text) => {
    if (/^-?\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

export function positiveNumber(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError("Give a number above zero.");
}

export function jsonValue(text: string): Json {
  const value = parseJson(text);
  if (value === undefined) throw new InvalidArgumentError(`Give JSON, such as '{"order": "1182"}'.`);
  const inexact = inexactNumberProblem(text);
  if (inexact) throw new InvalidArgumentError(inexact);
  return value;
}

/** Parses one of the names, ignoring case and taking `-` for `_`. */
export function oneOf(names: readonly string[]): (text: string) => string {
  return (text) => {
    const name = names.find((candidate) => candidate.toLowerCase() === text.trim().toLowerCase().replaceAll("-", "_"));
    if (name) return name;
    throw new InvalidArgumentError(`Give one of: ${names.join(", ").toLowerCase()}.`);
  };
}

export function someOf(names: readonly string[]): (text: string, earlier?: string[]) => string[] {
  return (text, earlier = []) => [...earlier, ...text.split(",").map(oneOf(names))];
}

/** Parses a time, which is UTC unless it names a zone, or a duration that says how long ago. */
export function timeValue(text: string): string {
  const ago = parseDuration(text);
  const instant = ago === undefined ? parseTime(text, "UTC") : Date.now() - ago;
  if (instant === undefined)
    throw new InvalidArgumentError('Give a time such as "2031-01-31 09:00" (UTC), or how long ago, such as 7d.');
  return isoTime(instant);
}
