import { extension } from "mime-types";
import { z } from "zod";
import { parseBoundedJson } from "../../domain/core/json-size.ts";
import { truncate } from "../../domain/core/text.ts";
import type { DeployedModel } from "../../runtime/agent/deployment.ts";
import { ModelError } from "../../runtime/agent/deployment.ts";
import { readUpTo } from "../http/body.ts";
import type { Endpoint } from "./client.ts";
import { clientOf } from "./client.ts";
import { explainerFor } from "./endpoint.ts";

const ANSWER_MAX_BYTES = 8 * 1024 * 1024;

/** OpenAI goes by a file's ending, and does not know these types' usual ones. */
const ENDINGS: Record<string, string> = { weba: "webm", oga: "ogg", ogx: "ogg", opus: "ogg", mpga: "mp3", mp4a: "m4a" };

const count = z.number().min(0).max(100_000_000).optional().catch(undefined);
const answerSchema = z.object({
  text: z.string(),
  duration: count,
  usage: z.object({ seconds: count, input_tokens: count, output_tokens: count }).catch({}),
});

/** Transcribes at any OpenAI-compatible endpoint. The file's own name is not sent. */
export function transcribeAt(endpoint: Endpoint): NonNullable<DeployedModel["transcribe"]> {
  const client = clientOf(endpoint);
  const explained = explainerFor(endpoint);
  return async ({ model, params }, { type, bytes }, { signal }) => {
    const usual = extension(type) || type.replace(/^.*[/-]/, "");
    const file = new File([bytes], `audio.${ENDINGS[usual] ?? usual}`, { type });
    try {
      const response = await client.audio.transcriptions.create({ ...params, model, file }, { signal }).asResponse();
      const { text: body } = await readUpTo(response, ANSWER_MAX_BYTES);
      const answer = answerSchema.safeParse(parseBoundedJson(body)).data;
      if (!answer)
        throw new ModelError("transient", `The answer is not a transcript in JSON: "${truncate(body, 200)}"`);
      const {
        input_tokens: inputTokens = 0,
        output_tokens: outputTokens = 0,
        seconds = answer.duration,
      } = answer.usage;
      return { text: answer.text.trim(), inputTokens, outputTokens, seconds };
    } catch (error) {
      throw explained(error);
    }
  };
}
