import { secretFor } from "../../domain/log/owner.ts";
import type { Scored } from "../../domain/memory/ranking.ts";
import { rotation } from "../../domain/memory/rotation.ts";
import type { Clock } from "../../runtime/core/clock.ts";
import type { MemoryFilter, VectorStore } from "../../runtime/memory/ports.ts";
import type { ReadModels } from "../engine/read-models.ts";
import { filterSql, MEMORIES, scopesOf } from "./filter.ts";

const VECTORS = "perdure_ops.embeddings";
/** Two vectors at right angles stay within this of each other in float32. */
const ROUNDING = 1e-6;
const SCAN_PAGE = 2000;
const HNSW_DIMENSIONS_MAX = 2000;

const newKnown = () => ({
  rotations: new Map<number, ReturnType<typeof rotation>>(),
  /** The models that have an index. */
  indexed: new Set<string>(),
  /** Whether the server has pgvector. */
  detected: undefined as Promise<boolean> | undefined,
});

/** With pgvector the server compares vectors, and has an index for many. Without it, this process scans them. */
export function vectorStore(models: ReadModels, clock: Clock): VectorStore {
  const { sql } = models;
  const { deployment } = models.log.keyring;
  const known = models.log.shared.get(newKnown);
  const { rotations, indexed } = known;
  /** A vector as it is stored and compared. */
  const hidden = (vector: number[]) => {
    const rotate = rotations.get(vector.length) ?? rotation(secretFor(deployment, "vectors"), vector.length);
    rotations.set(vector.length, rotate);
    return unit(rotate(vector));
  };

  const hasPgvector = () => {
    // A user who may not create the extension can still use one that is there.
    known.detected ??= sql
      .query("create extension if not exists vector")
      .catch(() => {})
      .then(async () => (await sql.query("select from pg_extension where extname = 'vector'")).length > 0);
    return known.detected.catch((error) => {
      known.detected = undefined;
      throw error;
    });
  };
  const joined = (model: string, filter: MemoryFilter, values: unknown[]) =>
    `from ${VECTORS} e join ${MEMORIES} m on m.id = e.memory where e.model = '${checked(model)}' and ${filterSql(models.log, filter, clock.now(), values)}`;

  /** It is made while the model has no vectors, and so at once. */
  async function index(model: string): Promise<void> {
    const dimensions = Number(model.split("_")[1]);
    if (indexed.has(model) || !(dimensions <= HNSW_DIMENSIONS_MAX)) return;
    await sql.query(
      `select pg_advisory_xact_lock(hashtext('perdure'), hashtext('vectors'));
      create index if not exists embeddings_${checked(model)} on ${VECTORS} using hnsw ((numbers::vector(${dimensions})) vector_ip_ops) where model = '${model}'`,
    );
    indexed.add(model);
  }

  async function inServer(model: string, vector: number[], filter: MemoryFilter, limit: number): Promise<Scored[]> {
    const distance = `e.numbers::vector(${vector.length}) <#> $1::real[]::vector(${vector.length})`;
    const ask = (order: string) => {
      const values: unknown[] = [hidden(vector), limit];
      return sql.query<Scored>(
        `select m.id, -(${distance}) as score ${joined(model, filter, values)} and e.numbers is not null order by ${order} limit $2`,
        values,
      );
    };
    // The index knows no scopes. When too few of its nearest are this reader's, each of those is compared instead.
    const found = await ask(distance);
    return found.length >= Math.min(limit, 20) ? found : ask("score desc");
  }

  async function byScan(model: string, vector: number[], filter: MemoryFilter, limit: number): Promise<Scored[]> {
    const wanted = Float32Array.from(hidden(vector));
    let best: Scored[] = [];
    for (let after = "", more = true; more; ) {
      const values: unknown[] = [after];
      const rows = await sql.query<{ id: string; place: string; packed: Buffer }>(
        `select m.id, place, packed ${joined(model, filter, values)} and packed is not null and place > $1 order by place limit ${SCAN_PAGE}`,
        values,
      );
      const scored = rows.map(({ id, packed }) => ({ id, score: dot(wanted, unpack(packed)) }));
      best = [...best, ...scored].sort((a, b) => b.score - a.score).slice(0, limit);
      [after, more] = [rows.at(-1)?.place ?? "", rows.length === SCAN_PAGE];
    }
    return best;
  }

  return {
    modelOf: async (embedder) =>
      (
        await models.ids(
          `select model as id from ${VECTORS} where model > $1 and model < $1 || '~' order by model limit 1`,
          [embedder],
        )
      )[0],
    async missing(model, where, limit) {
      const [condition, value] =
        "after" in where
          ? ["place > $2 order by place", where.after]
          : "ids" in where
            ? ["id = any($2) order by place", where.ids]
            : ["scope = any($2) order by place desc", scopesOf(models.log, where).own];
      const rows = await models.ifBuilt<{ id: string; place: string; missing: boolean }>(
        `select id, place, length > 0 and not exists (select from ${VECTORS} where model = $1 and memory = m.id) as missing from ${MEMORIES} m where ${condition} limit $3`,
        [model, value, limit],
      );
      return {
        ids: rows.filter(({ missing }) => missing).map(({ id }) => id),
        reached: rows.at(-1)?.place ?? String(value),
      };
    },
    async put(model, vectors) {
      const asNumbers = await hasPgvector();
      if (asNumbers) await index(model);
      const rows = vectors.map(({ memory, vector }) => ({
        memory: memory.id,
        key_id: memory.keyId,
        numbers: asNumbers && vector ? hidden(vector) : null,
        packed:
          vector && !asNumbers ? `\\x${Buffer.from(Float32Array.from(hidden(vector)).buffer).toString("hex")}` : null,
      }));
      await sql.query(
        `insert into ${VECTORS} select $1, memory, key_id, numbers, packed from jsonb_populate_recordset(null::${VECTORS}, $2)
          where exists (select from perdure_keys.items where id = key_id for key share) on conflict do nothing`,
        [model, JSON.stringify(rows)],
      );
    },
    async nearest(model, vector, filter, limit) {
      // Vectors from before pgvector was installed are still packed.
      const [packed, plain] = await Promise.all([
        byScan(model, vector, filter, limit),
        (await hasPgvector()) ? inServer(model, vector, filter, limit) : [],
      ]);
      return [...packed, ...plain]
        .filter(({ score }) => score > ROUNDING)
        .sort((a, b) => b.score - a.score)
        .slice(0, limit);
    },
    async settle(model) {
      if (!model.includes("_")) return;
      for (let more = true; more; ) {
        more =
          (
            await sql.query(
              `delete from ${VECTORS} where ctid = any(array(select ctid from ${VECTORS} where model <> $1 limit 5000)) returning 1`,
              [model],
            )
          ).length > 0;
      }
    },
  };
}

/** It goes into SQL as text, since only then can the index for that model be used. */
function checked(model: string): string {
  if (!/^\w+$/.test(model)) throw new Error("A model's name holds only letters and digits.");
  return model;
}

function unit(vector: number[]): number[] {
  const length = Math.sqrt(vector.reduce((sum, each) => sum + each * each, 0)) || 1;
  return vector.map((each) => Math.fround(each / length));
}

const unpack = (bytes: Buffer) => new Float32Array(new Uint8Array(bytes).buffer);

function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += (a[index] ?? 0) * (b[index] ?? 0);
  return sum;
}
