import { taskStream } from "../../domain/log/streams.ts";
import type { Projection } from "../engine/projection.ts";
import { namedBy } from "../engine/projection.ts";

/** The replies that came through the gateway, by each keyed digest that a later request may know them by. */
export const exchangesProjection: Projection = {
  name: "exchanges",
  group: "general",
  version: 1,
  columns: {
    id: "text",
    place: 'text collate "C"',
    digest: "text",
    task: "text",
    request: "integer",
    reply: "integer",
  },
  fixed: [],
  streamOf: `'${taskStream("")}' || task`,
  ofStreams: namedBy("task", taskStream("")),
  indexes: ["(digest, place)", "(task, reply)"],
  apply: (changes) => ({
    upsert: changes.flatMap(({ event: { type, data, revision: reply, position: place }, task: { id: task } }) =>
      type === "ModelReplied" && data.continuedBy
        ? data.continuedBy.map((digest, n) => ({
            id: `${task}.${reply}.${n}`,
            place,
            digest,
            task,
            request: data.request,
            reply,
          }))
        : [],
    ),
  }),
};
