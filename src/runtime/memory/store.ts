import { randomUUID } from "node:crypto";
import { KEPT_BY_LAW } from "../../domain/audit/subject.ts";
import type { Actor } from "../../domain/core/actor.ts";
import { PerdureError } from "../../domain/core/errors.ts";
import { sameJson } from "../../domain/core/json.ts";
import type { Instant } from "../../domain/core/time.ts";
import { nameFor, type Owner } from "../../domain/log/owner.ts";
import {
  checkMemory,
  contentOfMemory,
  DEFAULT_IMPORTANCE,
  ENTITIES_MAX,
  type NewMemory,
  storedKey,
} from "../../domain/memory/content.ts";
import { memoryEvents, memoryStream, type NewMemoryEvent } from "../../domain/memory/events.ts";
import {
  correctionsOf,
  currentIn,
  evolveSlot,
  expectVersion,
  type Memory,
  type MemoryVersion,
  memoryId,
  noSuchMemory,
  parseMemoryId,
  repeatsForgotten,
  type Slot,
  storeVersion,
  versionId,
} from "../../domain/memory/slot.ts";
import { foldText } from "../../domain/search/terms.ts";
import type { Clock } from "../core/clock.ts";
import { Aggregates } from "../log/aggregates.ts";
import { isSubject, type Keyring, type Subject } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import { isHeld, sharedName, tenantOwner } from "../log/owners.ts";
import type { Deployment } from "../tools/deployment.ts";
import { isShownTo } from "./access.ts";

export interface MemoryWrite extends NewMemory {
  owner: string;
  subject: Subject | null;
  /** With no subject, the owner of the task that it comes from. It is erased with that task. */
  keyOwner?: Owner | null;
  actor: Actor;
  /** Writes with the same token store the memory only once. */
  token?: string;
  /** The version that it must supersede. */
  expectedVersion?: number;
  /** When a user last said anything that the memory could be based on. See `repeatsForgotten`. */
  statedAt?: Instant;
  /** For a correction, the stream of the memory that it corrects, which need not have a key. */
  stream?: string;
  corrects?: true;
}

/** The owner fields of a memory that a task stores, given that task's owner. */
export const ownerFieldsOf = (owner: Owner | null): Pick<MemoryWrite, "subject" | "keyOwner"> =>
  isSubject(owner) ? { subject: owner } : { subject: null, keyOwner: owner };

const WRITES_AT_ONCE = 250;
const FORGOTTEN_SINCE =
  "That memory has been forgotten since the user last wrote. Store it only if the user states it again.";

/** Throws for the first that is invalid, and says which that is. */
export function checkMemories(memories: readonly NewMemory[]): void {
  for (const [index, memory] of memories.entries()) {
    try {
      checkMemory(memory);
    } catch (error) {
      throw error instanceof PerdureError && memories.length > 1
        ? new PerdureError(error.code, `memories[${index}]: ${error.message}`)
        : error;
    }
  }
}

/** Reads and writes memories in the log. Each version is encrypted under a key of its own. */
export class MemoryStore {
  private readonly slots: Aggregates<typeof memoryEvents, Slot>;

  constructor(private readonly deps: { log: Log; keyring: Keyring; clock: Clock; deployment: () => Deployment }) {
    this.slots = new Aggregates(deps, {
      catalog: memoryEvents,
      evolve: evolveSlot,
      encryptedFor: (slot) => slot.at(-1)?.keyId ?? null,
      headersOnly: true,
    });
  }

  /** Gives undefined once the memory is forgotten or erased. */
  async find(id: string): Promise<Memory | undefined> {
    const ref = parseMemoryId(id);
    const version = ref && (await this.version(id));
    return version && this.open(ref.stream, version);
  }

  /** Leaves out the memories that are damaged, forgotten or erased. */
  async findAll(ids: readonly string[]): Promise<Memory[]> {
    const found = await Promise.all(ids.map((id) => this.deps.log.unlessDamaged(() => this.find(id))));
    return found.filter((memory) => memory !== undefined);
  }

  /** A memory's metadata, which stays readable after its text is gone. */
  async version(id: string): Promise<MemoryVersion | undefined> {
    const revision = parseMemoryId(id)?.revision;
    return (await this.slot(id)).find(({ version }) => version === revision);
  }

  /** All the versions under a memory's key, without their texts. */
  async slot(id: string): Promise<Slot> {
    const ref = parseMemoryId(id);
    const slot = (ref && (await this.slots.load(ref.stream))) ?? [];
    const user = this.deps.log.scope?.user;
    return user ? slot.filter((version) => isShownTo(user, this.deps.deployment(), version)) : slot;
  }

  /** The ids of all the versions under a memory's key, oldest first. */
  async history(id: string): Promise<string[]> {
    return (await this.slot(id)).map(({ version }) => versionId(id, version));
  }

  /** The ids of the versions that `correct` made from this one. */
  async corrections(id: string): Promise<string[]> {
    const ref = parseMemoryId(id);
    if (!ref) return [];
    return correctionsOf(await this.slot(id), ref.revision).map(({ version }) => memoryId(ref.stream, version));
  }

  /** Stores memories, or none of them if any is invalid. Those under one key are stored in order. */
  async remember(memories: readonly MemoryWrite[]): Promise<Memory[]> {
    const { keyring, clock } = this.deps;
    checkMemories(memories);
    const at = clock.now();
    const tenant = await tenantOwner(this.deps.log);
    const keyIds = await keyring.createItemKeys(memories.map(({ subject, keyOwner }) => subject ?? keyOwner ?? tenant));
    const stored: Memory[] = [];
    while (stored.length < memories.length) {
      const from = stored.length;
      const batch = await Promise.all(
        memories
          .slice(from, from + WRITES_AT_ONCE)
          .map(async (each) => ({ ...each, stream: await this.streamOf(each) })),
      );
      const writes = batch.map((memory, index) =>
        this.write(memory, keyIds[from + index] ?? "", from + index, at, tenant),
      );
      try {
        stored.push(...(await Promise.all(writes)));
      } catch (error) {
        // After any other failure, or among several writes, a key may be in use.
        const isRefused = error instanceof PerdureError && error.code === "CONFLICT" && memories.length === 1;
        if (isRefused) await keyring.destroyItemKeys(keyIds);
        throw error;
      }
    }
    await keyring.destroyItemKeys(keyIds.filter((keyId, index) => stored[index]?.keyId !== keyId));
    return stored;
  }

  /** Leaves out the writes that `remember` would refuse as copies of a forgotten memory. */
  async withoutForgotten(memories: readonly MemoryWrite[]): Promise<MemoryWrite[]> {
    const slotOf = async (memory: MemoryWrite) =>
      storedKey(memory.key) ? this.slots.load(await this.streamOf(memory)) : [];
    const slots = await Promise.all(memories.map(slotOf));
    return memories.filter((memory, index) => !repeatsForgotten(slots[index] ?? [], memory));
  }

  /** Replaces the text of a memory and keeps the rest of it. `id` must name the current version. */
  async correct(
    id: string,
    change: Pick<MemoryWrite, "text" | "subject" | "actor" | "token">,
  ): Promise<Memory | undefined> {
    const [ref, old] = [parseMemoryId(id), await this.find(id)];
    if (!ref || !old) {
      if (!(await this.version(id))) throw noSuchMemory(id);
      throw new PerdureError("CONFLICT", `The memory ${id} has been forgotten.`);
    }
    const { owner, kind, key, speaker, thread, metadata, importance, occurredAt, expiresAt } = old;
    const given = old.entities.filter((entity) => change.text.includes(entity) || !old.text.includes(entity));
    const named = contentOfMemory({ kind, text: change.text }).entities;
    const [stored] = await this.remember([
      {
        ...{ owner, kind, key, speaker, thread, metadata, importance, occurredAt, expiresAt },
        ...change,
        // A model must not take the user's words for those of whoever said the old text.
        ...(this.deps.log.scope?.user && { speaker: "user" }),
        entities: [...new Set([...given, ...named])].slice(0, ENTITIES_MAX),
        // An episode with a corrected text is still the record of its task.
        source: (kind === "EPISODE" && old.source) || undefined,
        stream: ref.stream,
        corrects: true,
        expectedVersion: ref.revision,
      },
    ]);
    return stored;
  }

  async requireNoLegalHold(id: string): Promise<void> {
    const subjectRef = (await this.version(id))?.subjectRef;
    if (subjectRef && (await isHeld(this.deps.log, subjectRef)))
      throw new PerdureError(
        "CONFLICT",
        this.deps.log.scope?.user
          ? KEPT_BY_LAW
          : "The subject is under a legal hold, so none of its memories can be forgotten.",
      );
  }

  /**
   * Forgets that version, or those of its stream that `choose` picks, and returns whether there was anything to forget.
   * The event is logged before the keys are destroyed.
   */
  async forget(id: string, actor: Actor, choose?: (slot: Slot) => Slot): Promise<boolean> {
    const ref = parseMemoryId(id);
    if (!ref) return false;
    await this.requireNoLegalHold(id);
    const { state, stored } = await this.slots.execute(ref.stream, actor, (slot = []) =>
      (choose?.(slot) ?? slot.filter(({ version }) => version === ref.revision))
        .filter(({ status }) => status !== "FORGOTTEN")
        .map(({ version, keyId }) => ({ type: "MemoryForgotten", data: { version, keyId }, content: null })),
    );
    await this.deps.keyring.destroyItemKeys(
      (state ?? []).filter(({ status }) => status === "FORGOTTEN").map(({ keyId }) => keyId),
    );
    return stored;
  }

  /** Changes a memory only if `id` names the current version, and returns whether anything was stored. */
  async change(id: string, actor: Actor, decide: (current: MemoryVersion) => NewMemoryEvent[]): Promise<boolean> {
    const ref = parseMemoryId(id);
    if (!ref) return false;
    const { stored } = await this.slots.execute(ref.stream, actor, (slot) => {
      const current = currentIn(slot);
      return current?.version === ref.revision ? decide(current) : [];
    });
    return stored;
  }

  archive(
    id: string,
    actor: Actor,
    reason: Extract<NewMemoryEvent, { type: "MemoryArchived" }>["data"]["reason"],
    into: string | null = null,
  ): Promise<boolean> {
    return this.change(id, actor, ({ version }) => [
      { type: "MemoryArchived", data: { version, reason, into }, content: null },
    ]);
  }

  private async streamOf({ stream, owner, subject, key, token }: MemoryWrite): Promise<string> {
    if (stream) return stream;
    const stored = storedKey(key);
    if (!stored && token === undefined) return memoryStream(randomUUID().replaceAll("-", ""));
    const parts = stored ? ["key", foldText(stored)] : ["token", token];
    return memoryStream(
      subject ? nameFor(subject, owner, ...parts) : await sharedName(this.deps.log, memoryStream, owner, ...parts),
    );
  }

  private async write(
    memory: MemoryWrite & { stream: string },
    keyId: string,
    index: number,
    now: Instant,
    tenant: Owner | null,
  ): Promise<Memory> {
    const { owner, subject, actor, kind, cited, corrects, expectedVersion, stream } = memory;
    const { importance = DEFAULT_IMPORTANCE, occurredAt = now, expiresAt = null, source = null } = memory;
    const { content } = this.deps.log.redacted({ type: "MemoryStored", content: contentOfMemory(memory) });
    const tokenBy = (namer: Owner | null) =>
      memory.token === undefined ? null : nameFor(namer, owner, "token", memory.token);
    // The second is the token that release 0.1.0 stored, which differs where there is no subject.
    const tokens = [tokenBy(subject ?? tenant ?? this.deps.log.keyring.deployment), tokenBy(subject)] as const;
    const [token] = tokens;
    const keyed = content.key !== null;
    const data = {
      owner,
      subjectRef: subject?.ref ?? null,
      kind,
      keyId,
      keyed,
      importance,
      occurredAt,
      expiresAt,
      source,
      ...(cited !== undefined && { cited }),
      ...(corrects && { corrects }),
      index,
      token,
    };
    let known: Memory | undefined;
    const decide = async (slot: Slot | undefined) => {
      const repeated = token === null ? undefined : slot?.find((each) => tokens.includes(each.token));
      if (!repeated) expectVersion(stream, slot ?? [], expectedVersion);
      if (!repeated && repeatsForgotten(slot ?? [], memory)) throw new PerdureError("CONFLICT", FORGOTTEN_SINCE);
      const earlier = repeated ?? currentIn(slot);
      const found = earlier && (await this.open(stream, earlier));
      if (repeated && found && found.text !== content.text)
        throw new PerdureError("CONFLICT", "That idempotency key came with other memories. Use a new key.");
      const isRestated =
        found &&
        sameJson(
          [found.kind, found.text, found.metadata, found.expiresAt],
          [kind, content.text, content.metadata, expiresAt],
        ) &&
        importance <= found.importance;
      // A repeated write of a memory that has since been forgotten succeeds, but stores nothing.
      if (repeated) known = { ...repeated, ...content, id: memoryId(stream, repeated.version) };
      else known = isRestated ? found : undefined;
      if (known) return [];
      const notBeforeEarlier = Math.max(now, earlier?.occurredAt ?? now);
      return storeVersion(slot, { ...data, occurredAt: memory.occurredAt ?? notBeforeEarlier }, content, now);
    };
    const guess = expectedVersion === undefined ? "likely new" : undefined;
    const version = (await this.slots.execute(stream, actor, decide, guess)).state?.at(-1);
    if (known || !version) return known ?? Promise.reject(new Error(`${stream} is empty.`));
    return { ...version, ...content, id: memoryId(stream, version.version) };
  }

  private async open(stream: string, version: MemoryVersion): Promise<Memory | undefined> {
    const stored = version.status === "FORGOTTEN" ? undefined : await this.deps.log.find(stream, version.version);
    const content = stored && (await this.deps.log.open(memoryEvents, stored)).content;
    return content ? { ...version, ...content, id: memoryId(stream, version.version) } : undefined;
  }
}
