import pg from "pg";
import { messageOf } from "../../../domain/core/errors.ts";
import { SetupError } from "../../core/setup-error.ts";
import { certificateRemedy, withStrictSslMode } from "./tls.ts";

const CONNECT_TIMEOUT_MS = 5000;
const QUERY_TIMEOUT_MS = 10_000;

export interface Address {
  /** Where the user wrote it. */
  setting: string;
  /** Without the credentials. */
  label: string;
  config: pg.ClientConfig;
}

export function parseAddress(url: string, setting: string): Address {
  const usage = `${setting} must look like postgres://user:password@host:5432/database.`;
  if (!/^postgres(ql)?:\/\//.test(url)) throw new SetupError(usage);
  const config = {
    connectionString: withStrictSslMode(url),
    application_name: "perdure",
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: QUERY_TIMEOUT_MS,
    keepAlive: true,
  };
  try {
    const { host, port, database } = new pg.Client(config);
    return { setting, label: `${host}:${port}/${database}`, config };
  } catch (error) {
    if (error instanceof Error && "path" in error)
      throw new SetupError(`Cannot read a file that ${setting} names: ${error.message}.`);
    throw new SetupError(`${usage} Percent-encode special characters in the password.`);
  }
}

export function unusable({ label, setting }: Address, error: unknown, remedy: string): SetupError {
  return new SetupError(
    `Cannot use Postgres at ${label}: ${messageOf(error)}. ${certificateRemedy(error, setting) ?? remedy}`,
  );
}
