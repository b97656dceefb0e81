import { z } from "zod";
import { json } from "../../json.ts";
import { eventType, noContent } from "../../log/event-type.ts";

export const verificationEvents = {
  /** The answer matches its schema and passes the checks in code. `next` is the stage that is to follow. */
  AnswerChecked: eventType(
    z.object({ output: z.int(), reviewer: z.string().nullable(), next: z.string().nullable() }),
    z.object({ result: json }).nullable(),
  ),
  VerificationPassed: eventType(z.object({}), noContent),
  /** `by` is `schema`, `check <name>`, `next` or `reviewer`. */
  VerificationFailed: eventType(z.object({ by: z.string() }), z.object({ message: z.string() })),
};
