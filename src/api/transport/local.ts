import type { GraphQLSchema } from "graphql";
import { type Answer, dataOf, refusalIn, type Transport } from "../../client/transport.ts";
import type { Attachment, UploadOptions } from "../../client/types.ts";
import { firstOf } from "../../runtime/core/iterables.ts";
import type { Credentials } from "../core/auth.ts";
import type { Backend } from "../core/backend.ts";
import { Context } from "../core/context.ts";
import { presentError } from "../core/errors.ts";
import { resultsOf } from "./operations.ts";

export type Upload = (context: Context, bytes: Buffer, options: UploadOptions) => Promise<Attachment>;

/** What either side holds is then its own, and of the types that the network would give. */
const copyOf = (value: unknown) => JSON.parse(JSON.stringify(value));

/** The API for a caller inside this process. It runs the same schema, so roles, scopes and limits hold as they do outside. */
export function localTransport(
  { schema, backend, upload }: { schema: GraphQLSchema; backend: Backend; upload: Upload },
  credentials: Credentials,
): Transport {
  const refuse = (error: unknown) => Promise.reject(refusalIn(presentError(error, backend.logger)));
  const open = () => Context.open(backend, credentials).catch(refuse);

  async function* subscribe<Data>(query: string, variables: object = {}, signal?: AbortSignal): AsyncGenerator<Data> {
    for await (const result of resultsOf(schema, await open(), { query, variables: copyOf(variables) }, signal))
      yield dataOf(copyOf(result) as Answer);
  }

  return {
    subscribe,
    async request<Data>(query: string, variables?: object) {
      const [data] = await firstOf(subscribe<Data>(query, variables), 1);
      return data as Data;
    },
    async upload(bytes, { type = bytes.type || undefined, ...options }) {
      return upload(await open(), Buffer.from(await bytes.arrayBuffer()), { ...options, type }).catch(refuse);
    },
  };
}
