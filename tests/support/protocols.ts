import { z } from "zod";
import { asks, scripted } from "./scripted-model.ts";

/** `lookup` needs nobody, `refund` an approver, and `book` the task's subject. Each run is kept in `ran`. */
export function shopTools() {
  const ran = [];
  const tool = (name, result, more) => ({
    input: z.object({ order: z.string().default("1182") }),
    run: (input) => ran.push([name, input.order]) && result,
    ...more,
  });
  const tools = {
    lookup: tool("lookup", { note: "for staff only" }, { effect: "read" }),
    refund: tool("refund", "refunded for staff only", { effect: "irreversible", approval: true }),
    book: tool("book", "booked for staff only", { effect: "irreversible", approval: { by: "subject" } }),
  };
  return { ran, tools };
}

export const bearer = (token, more = {}) => ({ Authorization: `Bearer ${token}`, ...more });

/** A `fetch` that keeps all that the server sends in `wire.text`. */
export function tappedFetch() {
  const wire = { text: "" };
  wire.fetch = async (...request) => {
    const response = await fetch(...request);
    const tap = new TransformStream({
      transform(bytes, passed) {
        wire.text += Buffer.from(bytes).toString();
        passed.enqueue(bytes);
      },
    });
    return response.body ? new Response(response.body.pipeThrough(tap), response) : response;
  };
  return wire;
}

/** A config whose agent hands its work to one that an end user may not see, which has this model. */
export const withHelper = (helper) => ({
  model: scripted(asks(["delegate", { agent: "helper", goal: "Book." }]), "Done."),
  models: { helper },
  tools: shopTools().tools,
  agent: { delegates: ["helper"] },
  agents: { helper: { instructions: "Help.", model: "helper", tools: ["book", "ask_person"] } },
});
