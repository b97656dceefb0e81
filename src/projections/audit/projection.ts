import { CUT_OVER_STREAM, SEALS_STREAM, sealEvents } from "../../domain/audit/events.ts";
import type { Head } from "../../domain/audit/seal.ts";
import { decodeHeader } from "../../domain/log/envelope.ts";
import { namesIn } from "../../domain/log/streams.ts";
import { isHelper } from "../../domain/task/helpers.ts";
import { dataOf } from "../../runtime/log/codec.ts";
import { mergedRows, type Projection, type Row } from "../engine/projection.ts";

/** Which seals name each stream. */
export const sealedStreamsProjection: Projection = {
  name: "sealed_streams",
  group: "audit",
  version: 2,
  columns: { id: 'text collate "C"', seal: "int not null" },
  fixed: [],
  appendOnly: true,
  // A stream that takes the name of a disposed one is not in its seals.
  ofStreams: (streams, table) =>
    `id = any(array(select id from unnest(${streams}) stream, lateral (
      select id from ${table} where id > stream || ' ' and id < stream || '!' offset 0) named))`,
  fedBy: SEALS_STREAM,
  indexes: ["(seal)"],
  async apply(_changes, others, log) {
    const seals = await Promise.all(
      others.filter(({ type }) => type === "LogSealed").map((stored) => log.open(sealEvents, stored)),
    );
    // Only these are ever asked for.
    const isKept = ([stream]: Head) => /^perdure\.(task|agent|blob)-/.test(stream) || stream === CUT_OVER_STREAM;
    const named = ({ content }: (typeof seals)[number]) => [
      "",
      ...(content?.heads.filter(isKept).map(([stream]) => stream) ?? []),
    ];
    return {
      upsert: seals.flatMap((seal) =>
        named(seal).map((stream) => ({ id: `${stream} ${seal.revision}`, seal: seal.revision })),
      ),
    };
  },
};

const STATUS_COLUMNS: Partial<Record<string, Row>> = {
  LegalHoldPlaced: { held: true },
  LegalHoldReleased: { held: false },
  ErasureRequested: { erasure: "begun" },
  SubjectErased: { erasure: "done" },
};

/** When anything last happened to each subject, and whether it is held or erased. */
export const subjectsProjection: Projection = {
  name: "subjects",
  group: "tasks",
  version: 3,
  columns: { ref: "text", active_at: "float8", held: "boolean", erasure: "text" },
  fixed: [],
  partial: true,
  greatest: ["active_at"],
  indexes: ["(tenant) where held", "(active_at) where erasure is null", "(erasure) where erasure is not null"],
  apply(changes, others) {
    const ofTasks = changes.flatMap(({ event, task }) =>
      task.subjectRef === null || isHelper(task.agent) ? [] : [{ ref: task.subjectRef, active_at: event.at }],
    );
    const statuses: Row[] = [];
    const ofOthers = others.flatMap((stored) => {
      const header = decodeHeader(stored);
      const { subjectRef, source } = dataOf(header);
      const columns = STATUS_COLUMNS[stored.type];
      if (columns) statuses.push({ ref: namesIn(stored.stream)[0], ...columns });
      const isActivity = !columns && subjectRef && !source && stored.type !== "DataExported";
      return isActivity ? [{ ref: subjectRef, active_at: Date.parse(header.at) }] : [];
    });
    return {
      upsert: mergedRows([...[...ofTasks, ...ofOthers].sort((a, b) => a.active_at - b.active_at), ...statuses]),
    };
  },
};
