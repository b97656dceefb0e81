import { randomBytes } from "node:crypto";
import DataLoader from "dataloader";
import { LRUCache } from "lru-cache";
import pg from "pg";
import { PerdureError } from "../../../domain/core/errors.ts";
import { groupsOf } from "../../../domain/core/lists.ts";
import { decrypt, type EncryptionKey } from "../../../domain/log/encryption.ts";
import type { Owner } from "../../../domain/log/owner.ts";
import { refIn, tenantOfRef, tenantRefFrom } from "../../../domain/log/tenant.ts";
import type { Signer } from "../../../runtime/audit/ports.ts";
import { upTo } from "../../../runtime/core/cache-size.ts";
import type { Sql } from "../../../runtime/core/sql.ts";
import { isSubject, KEY_CACHE_MS, type KeyStore, type Subject } from "../../../runtime/log/keyring.ts";
import type { SnapshotStore } from "../../../runtime/task/snapshots.ts";
import { type MasterKey, provesMasterKey } from "../../core/master-key.ts";
import { SetupError } from "../../core/setup-error.ts";
import {
  DEPLOYMENT,
  encrypted,
  insertOwners,
  newOwner,
  newRef,
  type OwnerRow,
  ownerIn,
  rowOf,
  subjectLookup,
  tenantLookup,
} from "./owner-rows.ts";
import { postgresSigner } from "./signer.ts";
import { postgresSnapshots } from "./snapshot-store.ts";

const FOREIGN_KEY_VIOLATION = "23503";
/** What is asked for in one turn of the event loop shares a statement. Nothing is kept, since a key can be destroyed. */
const BATCHED = { batchScheduleFn: setImmediate, maxBatchSize: 1000, cache: false };

/** Owners' keys, wrapped by the master key. A subject's name is found by its HMAC and stored only under its own key. */
export class PostgresKeyring implements KeyStore {
  /** Set once the log is open. A key that the log says was destroyed has come back with a backup, and goes again. */
  wasDestroyed: (ref: string) => Promise<boolean> = async () => false;
  readonly signer: Signer;
  readonly snapshots: SnapshotStore;
  private readonly known = new LRUCache<string, Owner>({
    ...upTo(20_000),
    ttl: KEY_CACHE_MS,
    noDeleteOnStaleGet: true,
  });
  private readonly vetted = new LRUCache<string, true>(upTo(50_000));
  private readonly rows = {
    ref: this.rowsBy("ref"),
    lookup: this.rowsBy("lookup"),
  };

  private constructor(
    private readonly sql: Sql,
    private readonly master: Buffer,
    readonly deployment: Owner,
  ) {
    this.signer = postgresSigner(sql, master);
    this.snapshots = postgresSnapshots(sql, this);
  }

  /** The first start leaves a proof of its master key, and every later one must match it. */
  static async open(sql: Sql, master: MasterKey): Promise<PostgresKeyring> {
    const proof = encrypted(master.secret, "master", Buffer.alloc(0));
    await sql.query("insert into perdure_keys.master (proof) values ($1) on conflict do nothing", [proof]);
    if (await isMasterKey(sql, master.secret))
      await insertOwners(sql, [rowOf(master.secret, newOwner(null), DEPLOYMENT)]);
    return PostgresKeyring.existing(sql, master);
  }

  /** Opens a keyring that has been set up, and writes nothing. */
  static async existing(sql: Sql, { secret, source }: MasterKey): Promise<PostgresKeyring> {
    if (!(await isMasterKey(sql, secret))) {
      throw new SetupError(
        `The master key in ${source} is not the one that this database was set up with. Set PERDURE_MASTER_KEY to that key.`,
      );
    }
    const [row] = await sql.query<OwnerRow>("select * from perdure_keys.subjects where lookup = $1", [DEPLOYMENT]);
    if (!row) throw new SetupError("The deployment's key was removed while it was being read. Start again.");
    return new PostgresKeyring(sql, secret, ownerIn(secret, row));
  }

  createOwner(tenantRef: string | null = null): Promise<Owner> {
    return this.newOwners.load(refIn(tenantRef, newRef()));
  }

  /** Each tenant's keys have their own statement, since that fails whole if the tenant has just been erased. */
  private readonly newOwners = new DataLoader((refs: readonly string[]) => {
    const start = performance.now();
    const owners = refs.map((ref) => newOwner(null, ref));
    const stored = new Map(
      [...groupsOf(owners, ({ ref }) => tenantOfRef(ref))].map(([tenantRef, own]) => [
        tenantRef,
        insertOwners(
          this.sql,
          own.map((owner) => rowOf(this.master, owner, owner.ref)),
        ).catch(refuseIfErased),
      ]),
    );
    const remember = async (owner: Owner) => {
      await stored.get(tenantOfRef(owner.ref));
      this.vetted.set(owner.ref, true);
      this.known.set(owner.ref, owner, { start });
      return owner;
    };
    return Promise.all(owners.map((owner) => remember(owner).catch((error: Error) => error)));
  }, BATCHED);

  ensure(name: string, tenantRef: string | null = null): Promise<Subject> {
    return this.findOrCreate(subjectLookup(this.master, name, tenantRef), name, () => refIn(tenantRef, newRef()));
  }

  async byName(name: string, tenantRef: string | null = null): Promise<Subject | undefined> {
    const owner = await this.find("lookup", subjectLookup(this.master, name, tenantRef));
    return isSubject(owner) ? owner : undefined;
  }

  ensureTenant(name: string): Promise<Owner> {
    return this.findOrCreate(tenantLookup(this.master, name), name, () => tenantRefFrom(newRef()));
  }

  tenantNamed(name: string): Promise<Owner | undefined> {
    return this.find("lookup", tenantLookup(this.master, name));
  }

  private async findOrCreate(lookup: string, name: string, ref: () => string): Promise<Owner & { name: string }> {
    while (true) {
      const existing = await this.find("lookup", lookup);
      if (existing) return { ...existing, name };
      await insertOwners(this.sql, [rowOf(this.master, newOwner(name, ref()), lookup)]).catch(refuseIfErased);
    }
  }

  async byRef(ref: string): Promise<Owner | undefined> {
    return ref === this.deployment.ref ? this.deployment : this.find("ref", ref);
  }

  async createItemKeys(owners: readonly (Owner | null)[]): Promise<string[]> {
    const rows = owners.map((owner) => {
      const random = randomBytes(44);
      const id = `${owner?.ref ?? ""}/${random.toString("hex", 32)}`;
      return {
        id,
        ref: owner?.ref ?? null,
        wrapped: encrypted(owner?.key.secret ?? this.master, id, random.subarray(0, 32)),
      };
    });
    const ids = rows.map(({ id }) => id);
    await this.sql
      .query("insert into perdure_keys.items select * from unnest($1::text[], $2::text[], $3::bytea[])", [
        ids,
        rows.map(({ ref }) => ref),
        rows.map(({ wrapped }) => wrapped),
      ])
      .catch(refuseIfErased);
    return ids;
  }

  itemKey(id: string): Promise<EncryptionKey | undefined> {
    return this.itemKeys.load(id);
  }

  private readonly itemKeys = new DataLoader(async (ids: readonly string[]) => {
    const rows = await this.sql.query<{ id: string; subject_ref: string | null; wrapped_key: Buffer }>(
      "select * from perdure_keys.items where id = any($1)",
      [ids],
    );
    const keys = new Map<string, EncryptionKey>();
    for (const { id, subject_ref: ref, wrapped_key: wrapped } of rows) {
      const wrapper = ref === null ? this.master : (await this.byRef(ref))?.key.secret;
      const secret = wrapper && decrypt(wrapper, id, wrapped);
      if (secret) keys.set(id, { id, secret });
    }
    return ids.map((id) => keys.get(id));
  }, BATCHED);

  async destroyItemKeys(ids: readonly string[]): Promise<void> {
    if (ids.length > 0) await this.sql.query("delete from perdure_keys.items where id = any($1)", [ids]);
  }

  /** Both must have the same master key, which opening them has checked. Keys that the other has are kept. */
  async copyTo(other: PostgresKeyring): Promise<void> {
    await other.sql.query("delete from perdure_keys.signing");
    await other.sql.query("delete from perdure_keys.credentials");
    await other.sql.query("delete from perdure_keys.subjects where lookup = $1 and ref <> $2", [
      DEPLOYMENT,
      this.deployment.ref,
    ]);
    for (const [table, key] of [
      ["perdure_keys.subjects", "ref"],
      ["perdure_keys.items", "id"],
      ["perdure_keys.signing", "number"],
      ["perdure_keys.credentials", "owner_ref, name"],
    ]) {
      for (let after = "", more = true; more; ) {
        const rows = await this.sql.query<{ key: string; row: object }>(
          `select (${key})::text as key, to_jsonb(t) as row from ${table} t where (${key})::text > $1 order by 1 limit 1000`,
          [after],
        );
        await other.sql.query(
          `insert into ${table} select * from jsonb_populate_recordset(null::${table}, $1) on conflict (${key}) do nothing`,
          [JSON.stringify(rows.map(({ row }) => row))],
        );
        after = rows.at(-1)?.key ?? after;
        more = rows.length > 0;
      }
    }
  }

  async destroy(ref: string): Promise<boolean> {
    const gone = await this.sql.query("delete from perdure_keys.subjects where ref = $1 returning 1", [ref], {
      slow: true,
    });
    this.known.clear();
    return gone.length > 0;
  }

  private rowsBy(column: "lookup" | "ref") {
    return new DataLoader(async (values: readonly string[]) => {
      const rows = await this.sql.query<OwnerRow>(`select * from perdure_keys.subjects where ${column} = any($1)`, [
        values,
      ]);
      const found = new Map(rows.map((row) => [row[column], row]));
      return values.map((value) => found.get(value));
    }, BATCHED);
  }

  private async find(column: "lookup" | "ref", value: string): Promise<Owner | undefined> {
    const known = this.known.get(value);
    if (known) return known;
    // Its time in the cache counts from before the read, however long that takes.
    const start = performance.now();
    const row = await this.rows[column].load(value);
    if (!row) return void this.known.delete(value);
    if (!this.vetted.has(row.ref) && (await this.wasDestroyed(row.ref))) return void (await this.destroy(row.ref));
    this.vetted.set(row.ref, true);
    // An owner's key never changes, so one that is still there need not be unwrapped again.
    const stale = this.known.peek(value, { allowStale: true });
    const owner = stale?.ref === row.ref ? stale : ownerIn(this.master, row);
    this.known.set(value, owner, { start });
    return owner;
  }
}

/** An owner's key has been destroyed, and this process holds it a moment longer. */
export function refuseIfErased(error: unknown): never {
  const isErased = error instanceof pg.DatabaseError && error.code === FOREIGN_KEY_VIOLATION;
  throw isErased
    ? new PerdureError("UNAVAILABLE", "The tenant, subject or task is being erased. Try again in a moment.")
    : error;
}

/** It can be asked before the first migration. */
export async function hasMasterKey(sql: Sql): Promise<boolean> {
  const tables = await sql.query("select where to_regclass('perdure_keys.master') is not null");
  return tables.length > 0 && (await sql.query("select from perdure_keys.master")).length > 0;
}

export async function isMasterKey(sql: Sql, secret: Buffer): Promise<boolean> {
  const [row] = await sql.query<{ proof: Buffer }>("select proof from perdure_keys.master");
  return row !== undefined && provesMasterKey(row.proof, secret);
}
