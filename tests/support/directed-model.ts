import { gate } from "./async.ts";
import { chunk, scriptedEndpoint, sendChunks } from "./scripted-model.ts";

/** A scripted model behind a real endpoint, whose every reply the test writes itself, piece by piece. */
export async function directedModel() {
  const attempts = [];
  const attemptAt = (index) => {
    attempts[index] ??= gate();
    return attempts[index];
  };
  let taken = 0;
  const { model, requests } = await scriptedEndpoint((request, response, count) => {
    const whole = gate();
    attemptAt(count - 1).open({
      request,
      write: (content) => sendChunks(response, [chunk({ content })]),
      end(content = "") {
        sendChunks(response, [chunk({ content }, "stop"), "[DONE]"]);
        response.end();
      },
      /** Sends a whole turn. */
      answer: whole.open,
      cut: () => response.destroy(),
    });
    return whole.opened;
  });
  return { model, requests, next: () => attemptAt(taken++).opened };
}

/** Gathers what a stream gives in `seen`. `done` settles as the stream does. */
export function gather(stream) {
  const seen = [];
  const done = (async () => {
    for await (const item of stream) seen.push(item);
  })();
  done.catch(() => {});
  return { seen, done };
}
