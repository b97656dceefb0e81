import { ownerStream, taskIdOf } from "../../domain/log/streams.ts";
import { ENDINGS } from "../../domain/task/events.ts";
import type { AuditViews } from "../../runtime/audit/ports.ts";
import { byPosition, type Position } from "../../runtime/log/event-store.ts";
import { tablesOf } from "../engine/packs.ts";
import { LIVE_SCHEMA } from "../engine/projection.ts";
import { ERASURE_WAIT_MS, type ReadModels } from "../engine/read-models.ts";
import { dropSideSchemas } from "../engine/tables.ts";
import { eventsProjection } from "../events/projection.ts";
import { followUpsProjection } from "../follow-ups/projection.ts";
import { tasksProjection } from "../tasks/projection.ts";
import { subjectsProjection } from "./projection.ts";

const ERASURES_AT_ONCE = 20;

interface TaskStart {
  id: string;
  position: Position;
}

/** A damaged task has lost its rows, so its first event says whether it is under that key. */
async function setAsideUnder({ damaged, log }: ReadModels, keyRef: string): Promise<TaskStart[]> {
  const found: TaskStart[] = [];
  for (const { stream } of await damaged.list(keyRef)) {
    const id = taskIdOf(stream);
    const first =
      id && (await log.unlessDamaged(async () => log.peekTaskEvent(await log.storedAt({ stream, revision: 0 }))));
    if (first && "keyRef" in first.data && first.data.keyRef === keyRef) found.push({ id, position: first.position });
  }
  return found;
}

export function auditViews(models: ReadModels): AuditViews {
  const isOpen = `status <> all('{${ENDINGS}}')`;
  return {
    async sealsOf(stream) {
      const [row] = await models.ifBuilt<{ numbers: number[]; reached: number }>(
        `select array(select seal from ${LIVE_SCHEMA}.sealed_streams where id > $1 || ' ' and id < $1 || '!' order by seal) as numbers,
          coalesce(max(seal), -1) as reached from ${LIVE_SCHEMA}.sealed_streams`,
        [stream],
      );
      return row ?? { numbers: [], reached: -1 };
    },
    async tasksOf(ownerRef, openOnly) {
      await models.reachHead(tasksProjection, ERASURE_WAIT_MS);
      const listed = await models.ids(
        `select id from ${LIVE_SCHEMA}.tasks where (subject_ref = $1 or key_ref = $1 or tenant = $1) and ${openOnly ? isOpen : "true"}`,
        [ownerRef],
      );
      const setAside = (await models.damaged.list(ownerRef)).flatMap(({ stream, subjectRefs }) =>
        subjectRefs ? (taskIdOf(stream) ?? []) : [],
      );
      return [...new Set([...listed, ...setAside])];
    },
    async tasksUnder(keyRef) {
      await models.reachHead(tasksProjection, ERASURE_WAIT_MS);
      const listed = await models.ifBuilt<TaskStart>(
        `select id, place as position from ${LIVE_SCHEMA}.tasks where key_ref = $1`,
        [keyRef],
      );
      const all = [...listed, ...(await setAsideUnder(models, keyRef))].sort(byPosition);
      return [...new Set(all.map(({ id }) => id))];
    },
    async heldIn(tenantRef) {
      await models.reachHead(subjectsProjection, ERASURE_WAIT_MS);
      const held = await models.ids(`select ref as id from ${LIVE_SCHEMA}.subjects where held and tenant = $1`, [
        tenantRef,
      ]);
      const unreadable = (await models.damaged.list()).filter(({ stream }) =>
        stream.startsWith(ownerStream(tenantRef)),
      );
      return { held: held.length, unreadable: unreadable.map(({ stream }) => stream) };
    },
    async hasEvents(tenantRef) {
      for (const table of tablesOf(eventsProjection))
        if (
          (await models.ifBuilt(`select from ${LIVE_SCHEMA}.${table} where tenant = $1 limit 1`, [tenantRef])).length >
          0
        )
          return true;
      return false;
    },
    unfinished: () =>
      models.ids(`select ref as id from ${LIVE_SCHEMA}.subjects where erasure = 'begun'
        union select ref from ${LIVE_SCHEMA}.subjects join perdure_keys.subjects using (ref) where erasure = 'done' limit ${ERASURES_AT_ONCE}`),
    async idleSince(instant) {
      await Promise.all(
        [subjectsProjection, tasksProjection, followUpsProjection].map((each) => models.reachHead(each)),
      );
      return models.ids(
        `select ref as id from ${LIVE_SCHEMA}.subjects where erasure is null and held is not true and active_at < $1
           and (tenant is null or tenant in (select keys.ref from perdure_keys.subjects keys))
          and not exists (select from ${LIVE_SCHEMA}.tasks where subject_ref = ref and ${isOpen})
          and not exists (select from ${LIVE_SCHEMA}.follow_ups where subject_ref = ref and status = 'OPEN' and due_at_ms is not null) limit 100`,
        [instant],
      );
    },
    async purged() {
      await Promise.all(models.projections.map((each) => models.reachHead(each, ERASURE_WAIT_MS)));
      await dropSideSchemas(models.sql);
    },
  };
}
