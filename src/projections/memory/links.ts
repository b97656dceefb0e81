import { followUpEvents } from "../../domain/follow-ups/follow-up.ts";
import { taskIdOf, taskStream } from "../../domain/log/streams.ts";
import { memoryEvents } from "../../domain/memory/events.ts";
import { streamOfActor } from "../../domain/memory/helpers.ts";
import type { Link, Relation } from "../../domain/memory/lineage.ts";
import { memoryId } from "../../domain/memory/slot.ts";
import { isHelper } from "../../domain/task/helpers.ts";
import type { Logged } from "../../runtime/log/encoding.ts";
import type { TaskChange } from "../../runtime/task/changes.ts";
import { eventsAmong, LIVE_SCHEMA, type Projection } from "../engine/projection.ts";
import type { ReadModels } from "../engine/read-models.ts";

/** Links that share all but their origins share a row, since one recall shows up to 50 memories. */
interface Links extends Partial<Pick<Link, "originRevision" | "targetRevision">> {
  relation: Relation;
  origins: string[];
  target: string;
}

/** The lineage of memories. It is made from events' data alone, so neither forgetting nor erasure changes it. */
export const memoryLinksProjection: Projection = {
  name: "memory_links",
  group: "general",
  version: 3,
  columns: {
    id: 'text collate "C"',
    relation: "text not null",
    origins: "text[] not null",
    origin_revision: "int",
    target: "text not null",
    target_revision: "int not null",
    subject_ref: "text",
    /** The task's stream whose event made the links, if it was a task's. */
    stream: "text",
  },
  fixed: [],
  appendOnly: true,
  ofStreams: (streams) => `stream = any(${streams})`,
  indexes: ["using gin (origins)", "(target)", "(stream) where stream is not null"],
  apply(changes, others) {
    const rows = (position: string, subjectRef: string | null, links: Links[], stream?: string) =>
      links
        .filter(({ origins }) => origins.length > 0)
        .map(({ originRevision = null, targetRevision = 0, ...link }, index) => ({
          id: `${position} ${index}`,
          ...link,
          origin_revision: originRevision,
          target_revision: targetRevision,
          subject_ref: subjectRef,
          stream,
        }));
    return {
      upsert: [
        ...changes.flatMap((change) =>
          rows(change.stored.position, change.task.subjectRef, taskLinks(change), change.stored.stream),
        ),
        ...eventsAmong(memoryEvents, others).flatMap((event) => rows(event.position, null, memoryLinks(event))),
        ...eventsAmong(followUpEvents, others).flatMap((event) => rows(event.position, null, followUpLinks(event))),
      ],
    };
  },
};

function taskLinks({ event, task }: TaskChange): Links[] {
  const here = { target: taskStream(task.id), targetRevision: event.revision };
  switch (event.type) {
    case "MemoriesRecalled": {
      const { by, shown, retrieved } = event.data;
      if (by === "tool") return [{ relation: "found", origins: shown, ...here }];
      const found = retrieved.filter(({ id, score }) => score > 0 && shown.includes(id)).map(({ id }) => id);
      const isNew = task.memory?.shownRevision === event.revision;
      return [
        { relation: "found", origins: found, ...here },
        { relation: "shown", origins: isNew ? shown.filter((id) => !found.includes(id)) : [], ...here },
      ];
    }
    case "ChildRequested": {
      const target = taskStream(event.data.child);
      return [{ relation: "passed", origins: [here.target], originRevision: event.revision, target }];
    }
    case "ChildEnded":
      return [{ relation: "passed", origins: [taskStream(event.data.child)], ...here }];
    case "TaskForked":
      return [
        { relation: "passed", origins: [taskStream(event.data.parent)], originRevision: event.data.revision, ...here },
      ];
    case "TaskStarted": {
      const { origin } = event.data;
      const isFollowUp = origin !== null && origin.trigger === null && !isHelper(task.agent);
      const origins = isFollowUp ? [origin.stream] : (origin?.after ?? []).map((id) => taskStream(id));
      return [{ relation: "passed", origins, ...here }];
    }
    default:
      return [];
  }
}

function memoryLinks(event: Logged<typeof memoryEvents>): Links[] {
  const author = streamOfActor(event.actor);
  if (event.type === "MemoryStored") {
    const { source, kind, cited } = event.data;
    const target = memoryId(event.stream, event.revision);
    if (!source) return [];
    if (taskIdOf(source.stream) === undefined) {
      // Unless the model named the episode, it may have drawn on any that it was given.
      const origins = [memoryId(source.stream, source.revision), ...(author && !cited ? [author] : [])];
      return [{ relation: "drawn", origins, target }];
    }
    const relation = kind === "EPISODE" ? "left" : "noted";
    return [{ relation, origins: [source.stream], originRevision: source.revision, target }];
  }
  const id = memoryId(event.stream, event.data.version);
  if (event.type === "MemoryStudied")
    return [{ relation: "drawn", origins: [id], target: taskStream(event.data.task) }];
  if (event.type !== "MemoryArchived" || event.data.into === null) return [];
  if (event.data.reason === "merged") return [{ relation: "merged", origins: [event.data.into], target: id }];
  return [{ relation: "drawn", origins: [id], target: author ?? event.data.into }];
}

function followUpLinks({ type, data, stream }: Logged<typeof followUpEvents>): Links[] {
  return type === "FollowUpAdded" ? [{ relation: "passed", origins: [taskStream(data.addedBy)], target: stream }] : [];
}

const LINKS = `${LIVE_SCHEMA}.memory_links`;
/** A task that was shown a memory many times has it from the first. */
const selectLinks = (condition: string) =>
  `select relation, origin, origin_revision as "originRevision", target, min(target_revision) as "targetRevision"
    from ${LINKS}, unnest(origins) origin where ${condition} group by 1, 2, 3, 4 order by 4, 2, 1`;

/** Of the tasks that were shown a memory, only those of that subject. */
export function linksFrom({ sql }: ReadModels, nodes: readonly string[], subjectRef: string | null): Promise<Link[]> {
  return sql.query(
    selectLinks(
      "origins && $1 and origin = any($1) and (relation not in ('shown', 'found') or subject_ref is not distinct from $2)",
    ),
    [nodes, subjectRef],
  );
}

export function linksLeadingTo({ sql }: ReadModels, nodes: readonly string[]): Promise<Link[]> {
  return sql.query(
    `with recursive reached (node) as (
      select unnest($1::text[])
      union select unnest(origins) from reached join ${LINKS} on target = node where relation not in ('shown', 'found')
    ) ${selectLinks("target = any(array(select node from reached))")}`,
    [nodes],
  );
}
