import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import {
  type BlockEntry,
  isSignedBy,
  type Manifest,
  manifestName,
  manifestSchema,
  partName,
  signedManifestSchema,
} from "../../../domain/archive/manifest.ts";
import type { SigningKey } from "../../../domain/audit/seal.ts";
import { sha256 } from "../../../domain/core/digest.ts";
import { messageOf } from "../../../domain/core/errors.ts";
import { groupsOf } from "../../../domain/core/lists.ts";
import type { Owner } from "../../../domain/log/owner.ts";
import type { ObjectStore, SegmentName } from "../../../runtime/archive/ports.ts";
import { ArchiveUnavailableError } from "../../../runtime/log/archive-error.ts";
import type { StoredEvent } from "../../../runtime/log/event-store.ts";
import { decodeBlock, hashed, type Unhashed } from "./block.ts";

const unreadable = ({ segment }: SegmentName, problem: string, cause?: unknown) =>
  new ArchiveUnavailableError(`Segment ${segment} of the archive cannot be read: ${problem}.`, { cause });

/** Reads segments from the object store, and checks each byte against the digest that the log has. It keeps nothing. */
export class SegmentReader {
  constructor(
    private readonly objects: () => ObjectStore | undefined,
    private readonly deployment: Owner,
  ) {}

  /** With `keys`, it also checks the signature. */
  async manifest(segment: SegmentName, keys?: readonly SigningKey[]): Promise<Manifest> {
    const bytes = await this.get(segment, manifestName(segment));
    if (sha256(bytes) !== segment.digest)
      throw unreadable(segment, "its manifest is not the one that was logged, so it has been changed or swapped");
    const signed = signedManifestSchema.parse(JSON.parse((await promisify(gunzip)(bytes)).toString()));
    if (keys && !isSignedBy(keys, signed)) throw unreadable(segment, "no known key has signed its manifest");
    return manifestSchema.parse(JSON.parse(signed.manifest));
  }

  /** Reads neighbouring blocks of one part with one request, which is sent when the first of them is asked for. */
  blocks(
    segment: SegmentName,
    entries: readonly [BlockEntry, ...BlockEntry[]],
  ): (entry: BlockEntry) => Promise<Unhashed[]> {
    const [{ part, offset }] = entries;
    const length = Math.max(...entries.map((each) => each.offset + each.length)) - offset;
    let reading: Promise<Buffer> | undefined;
    return async (entry) => {
      reading ??= this.get(segment, partName(segment, part), { offset, length });
      const from = entry.offset - offset;
      return this.decode(segment, entry, (await reading).subarray(from, from + entry.length));
    };
  }

  /** The events of each block in turn. */
  async *whole(segment: SegmentName, keys: readonly SigningKey[]): AsyncGenerator<StoredEvent[]> {
    const { blocks } = await this.manifest(segment, keys);
    for (const [part, entries] of groupsOf(blocks, ({ part }) => part)) {
      const name = partName(segment, part);
      const bytes = await this.get(segment, name);
      for (const entry of entries)
        yield (await this.decode(segment, entry, bytes.subarray(entry.offset, entry.offset + entry.length))).map(
          hashed,
        );
      if (bytes.length !== entries.reduce((sum, { length }) => sum + length, 0))
        throw unreadable(segment, `bytes have been added to ${name}`);
    }
  }

  async check(segment: SegmentName, keys: readonly SigningKey[]): Promise<void> {
    for await (const _events of this.whole(segment, keys));
  }

  private async decode(segment: SegmentName, { part, offset, digest }: BlockEntry, bytes: Buffer) {
    const where = `the block at byte ${offset} of ${partName(segment, part)}`;
    if (sha256(bytes) !== digest)
      throw unreadable(segment, `${where} does not match its digest, so it has been changed or swapped`);
    const events = await decodeBlock(this.deployment, segment.segment, bytes);
    if (!events) throw unreadable(segment, `${where} was written with another deployment's keys`);
    return events;
  }

  private async get(
    segment: SegmentName,
    name: string,
    range?: Pick<BlockEntry, "offset" | "length">,
  ): Promise<Buffer> {
    const objects = this.objects();
    if (!objects) throw unreadable(segment, "the config does not say where the archive is. Set archive.to");
    const bytes = await objects.get(name, range).catch((error) => {
      throw unreadable(segment, messageOf(error).replace(/\.$/, ""), error);
    });
    if (!bytes) throw unreadable(segment, `${name} is missing`);
    return bytes;
  }
}
