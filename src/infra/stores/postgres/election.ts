import type { Candidate, Candidates, Election } from "../../../runtime/cluster/ports.ts";
import type { Sql } from "../../../runtime/core/sql.ts";

/** It writes only when there is no live leader. A leader that has changed since the statement began is not replaced. */
const CONTEST = `
  with live as materialized (select id from perdure_ops.live_processes),
  seen as (select process from perdure_ops.leaders where role = $1),
  taken as (
    insert into perdure_ops.leaders as leader
    select $1, $2 where $2 in (select id from live) and not exists (select from seen where process in (select id from live))
    on conflict (role) do update set process = excluded.process where leader.process in (select process from seen)
    returning process
  )
  select from taken union all select from seen where process = $2 and $2 in (select id from live)`;

export function postgresElection(sql: Sql, process: string): Election {
  return {
    contest: async (role) => (await sql.query(CONTEST, [role, process], { name: "contest" })).length > 0,
    async resign(role) {
      await sql.query("delete from perdure_ops.leaders where role = $1 and process = $2", [role, process]);
    },
  };
}

const CANDIDATES = `
  select process, groups, partitions from perdure_ops.projectors
  where process in (select id from perdure_ops.live_processes) order by since, process`;

const STAND = `
  insert into perdure_ops.projectors values ($1, $2, $3) on conflict (process) do update set groups = excluded.groups`;

export function postgresCandidates(sql: Sql): Candidates {
  const read = () => sql.query<Candidate>(CANDIDATES, [], { name: "candidates" });
  return {
    async stand({ process, groups, partitions }) {
      const known = await read();
      if (known.some((each) => each.process === process && String(each.groups) === String(groups))) return known;
      await sql.query(STAND, [process, groups, partitions]);
      return read();
    },
  };
}
