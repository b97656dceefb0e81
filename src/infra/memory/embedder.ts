import { z } from "zod";
import { newMeter } from "../../domain/agent/usage.ts";
import { sha256 } from "../../domain/core/digest.ts";
import { asObject, parseJson } from "../../domain/core/json.ts";
import { exceededJsonLimit, MAX_JSON_LIMITS } from "../../domain/core/json-size.ts";
import type { Embedder } from "../../runtime/memory/ports.ts";
import type { Settings } from "../config/schema.ts";
import type { Environment } from "../core/environment.ts";
import { traced } from "../core/user-code.ts";
import { readUpTo } from "../http/body.ts";
import { endpointOf } from "../providers/address.ts";
import { clientOf, type Endpoint } from "../providers/client.ts";
import { reportsError } from "../providers/failures.ts";
import { metered } from "../providers/metering.ts";
import { usageOf } from "../providers/usage.ts";

/** This is twice the size of a full batch of the longest vectors in use. */
const RESPONSE_MAX_BYTES = 16 * 1024 * 1024;

/** The vectors' numbers are checked later, in the same place as those from an `embed` function. */
const answerSchema = z.object({
  data: z.array(z.object({ index: z.number().catch(0), embedding: z.custom<number[]>(Array.isArray) })),
});

export function embedAt(endpoint: Endpoint, model: string, dimensions: number | undefined): Embedder["embed"] {
  const client = clientOf(endpoint, { organization: null, project: null });
  return async (input, signal, meter = newMeter()) => {
    // Left to itself the client asks for base64, which not every server gives.
    const request = () =>
      client.embeddings.create({ model, input, dimensions, encoding_format: "float" }, { signal }).asResponse();
    const { text, whole } = await readUpTo(await metered(meter, signal, request), RESPONSE_MAX_BYTES);
    if (!whole) throw new Error(`Its answer is longer than ${RESPONSE_MAX_BYTES} bytes.`);
    if (exceededJsonLimit(text, { ...MAX_JSON_LIMITS, jsonDepth: Infinity }))
      throw new Error(`Its answer holds more than ${MAX_JSON_LIMITS.jsonValues} values.`);
    const body = asObject(parseJson(text));
    const usage = usageOf(asObject(body.usage));
    // Some providers report only a total, and all of it is input.
    meter.reported = { ...usage, inputTokens: usage.inputTokens + usage.outputTokens, outputTokens: 0 };
    meter.refused = reportsError(body);
    const answer = answerSchema.safeParse(body).data;
    if (!answer) throw new Error("Its answer is not a list of embeddings.");
    return answer.data.toSorted((a, b) => a.index - b.index).map(({ embedding }) => embedding);
  };
}

/** A function reports no usage, so its requests are estimated. */
function embedBy(embed: (texts: string[], signal: AbortSignal) => Promise<number[][]>): Embedder["embed"] {
  return (texts, signal, meter = newMeter()) => metered(meter, signal, () => embed(texts, signal));
}

export function deployEmbedder(given: NonNullable<Settings["memory"]["embedder"]>, environment: Environment): Embedder {
  const { model, dimensions, price, embed } = given;
  return {
    // Vectors that are stored in another way get another name, and are then made again.
    name: sha256(JSON.stringify([model, dimensions, "rotated"])).slice(0, 12),
    model,
    price: price ? { ...price, output: 0 } : null,
    embed: embed
      ? embedBy(traced("the embedder", (texts, signal) => embed(texts, { signal })))
      : embedAt(endpointOf(given, environment), model, dimensions),
  };
}
