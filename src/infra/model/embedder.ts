import OpenAI from "openai";
import type { Embedder } from "../../runtime/memory/ports.ts";

export function embedAt(
  { baseUrl, apiKey, headers }: { baseUrl: string; apiKey: string | undefined; headers: Record<string, string> },
  model: string,
  dimensions: number | undefined,
): Embedder["embed"] {
  const defaultHeaders = { ...(apiKey === undefined && { Authorization: null }), ...headers };
  const client = new OpenAI({
    baseURL: baseUrl,
    apiKey: apiKey ?? "none",
    defaultHeaders,
    maxRetries: 0,
    logLevel: "off",
    organization: null,
    project: null,
  });
  return async (input, signal) => {
    // Left to itself the client asks for base64, which not every server gives.
    const { data } = await client.embeddings.create({ model, input, dimensions, encoding_format: "float" }, { signal });
    return data.toSorted((a, b) => a.index - b.index).map(({ embedding }) => embedding);
  };
}
