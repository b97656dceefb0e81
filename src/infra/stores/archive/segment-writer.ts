import { promisify } from "node:util";
import { gzip } from "node:zlib";
import {
  type BlockEntry,
  type Manifest,
  manifestName,
  partName,
  signManifest,
} from "../../../domain/archive/manifest.ts";
import type { SigningKey } from "../../../domain/audit/seal.ts";
import { sha256 } from "../../../domain/core/digest.ts";
import type { Owner } from "../../../domain/log/owner.ts";
import type { NewSegment, ObjectStore } from "../../../runtime/archive/ports.ts";
import type { StoredEvent } from "../../../runtime/log/event-store.ts";
import { sizeOf } from "../../../runtime/log/pages.ts";
import { encodeBlock } from "./block.ts";

/** A read of one event costs its whole block. */
const BLOCK_BYTES = 128 * 1024;
/** A part is held in memory until it is sent. */
const PART_BYTES = 8 * 1024 * 1024;

/** Writes one segment of any size, from events that come in the order of their positions. */
export class SegmentWriter {
  private readonly blocks: BlockEntry[] = [];
  private readonly streams: Manifest["streams"] = {};
  private block = { events: [] as StoredEvent[], bytes: 0 };
  private part = { number: 0, blocks: [] as Buffer[], bytes: 0 };
  private bytes = 0;

  constructor(
    private readonly objects: ObjectStore,
    private readonly deployment: Owner,
    private readonly name: NewSegment,
  ) {}

  async add(event: StoredEvent): Promise<void> {
    const index = this.streams[event.stream] ?? [];
    this.streams[event.stream] = index;
    if (index.at(-1)?.[0] !== this.blocks.length) index.push([this.blocks.length, event.revision]);
    this.block.events.push(event);
    this.block.bytes += sizeOf(event);
    if (this.block.bytes >= BLOCK_BYTES) await this.endBlock();
    if (this.part.bytes >= PART_BYTES) await this.endPart();
  }

  /** Writes what is left, and last of all the manifest. */
  async end(key: SigningKey): Promise<{ digest: string; bytes: number; first: string; last: string }> {
    const { blocks, streams } = this;
    const { segment, logId } = this.name;
    await this.endBlock();
    await this.endPart();
    const signed = signManifest({ format: 1, segment, logId, blocks, streams }, key);
    const manifest = await promisify(gzip)(JSON.stringify(signed));
    await this.put(manifestName(this.name), manifest);
    const [first = "", last = ""] = [blocks[0]?.first, blocks.at(-1)?.last];
    return { digest: sha256(manifest), bytes: this.bytes, first, last };
  }

  private async endBlock(): Promise<void> {
    const { part, block } = this;
    const [first, last] = [block.events[0]?.position, block.events.at(-1)?.position];
    if (first === undefined || last === undefined) return;
    const bytes = await encodeBlock(this.deployment, this.name.segment, block.events);
    this.blocks.push({
      part: part.number,
      offset: part.bytes,
      length: bytes.length,
      digest: sha256(bytes),
      first,
      last,
    });
    part.blocks.push(bytes);
    part.bytes += bytes.length;
    this.block = { events: [], bytes: 0 };
  }

  private async endPart(): Promise<void> {
    const { number, blocks } = this.part;
    if (blocks.length === 0) return;
    await this.put(partName(this.name, number), Buffer.concat(blocks));
    this.part = { number: number + 1, blocks: [], bytes: 0 };
  }

  private put(name: string, bytes: Buffer): Promise<void> {
    this.bytes += bytes.length;
    return this.objects.put(name, bytes, this.name.lockUntil);
  }
}
