import { LRUCache } from "lru-cache";
import type { BlobPointer } from "../../domain/log/content.ts";
import { digestFor } from "../../domain/log/owner.ts";
import { taskStream } from "../../domain/log/streams.ts";
import { type Redaction, scrubJson, scrubOf } from "../../domain/redaction/redaction.ts";
import type { Task } from "../../domain/task/task.ts";
import type { FileEntry, ShellEnvironment } from "../../domain/workspaces/events.ts";
import { type Snapshot, snapshotFrom } from "../../domain/workspaces/snapshot.ts";
import type { Fields } from "../log/codec.ts";
import type { Log } from "../log/log.ts";
import { livingOwner } from "../log/owners.ts";
import type { Blobs } from "./ports.ts";

/** The workspace as the log has it at one of its `WorkspaceSnapshotted` events. */
export function readSnapshot(log: Log, taskId: string, revision: number): Promise<Snapshot | null> {
  async function* events() {
    for await (const page of log.pages(taskStream(taskId), 0, revision)) {
      for (const stored of page.filter(({ type }) => type === "WorkspaceSnapshotted")) {
        const event = await log.openTaskEvent(stored);
        if (event.type === "WorkspaceSnapshotted") yield event;
      }
    }
  }
  return snapshotFrom(events());
}

export async function blobsOf(log: Log, task: Task, writer: () => Pick<Fields, "at" | "actor">): Promise<Blobs> {
  const owner = await livingOwner(log, task);
  const { key } = owner ?? log.keyring.deployment;
  return {
    nameOf: (bytes) => digestFor(owner, bytes),
    put: (bytes) => log.writeBlob(digestFor(owner, bytes), bytes, key, writer()),
    get: (pointer) => log.readBlob(pointer, owner),
  };
}

const newRecent = () =>
  new LRUCache<string, Snapshot>({ maxSize: 100_000, sizeCalculation: ({ files }) => files.size + 1 });

/** Tasks' files, from the log alone, so any process can serve them at any revision. */
export class TaskFiles {
  private readonly recent: LRUCache<string, Snapshot>;

  constructor(private readonly log: Log) {
    this.recent = log.shared.cache(newRecent);
  }

  async snapshot({ id, workspace, lifecycle }: Task): Promise<Snapshot | null> {
    if (!workspace?.snapshot || lifecycle.erased) return null;
    const key = `${id}@${workspace.snapshot.revision}`;
    const snapshot = this.recent.get(key) ?? (await readSnapshot(this.log, id, workspace.snapshot.revision));
    if (snapshot) this.recent.set(key, snapshot);
    return snapshot;
  }

  async bytes(task: Task, pointer: BlobPointer): Promise<Buffer> {
    return this.log.readBlob(pointer, await livingOwner(this.log, task));
  }
}

/** The redacted form is cached, since a command that copies a workspace asks for the same snapshot once per file. */
const snapshots = new WeakMap<Snapshot, { redaction: Redaction; shown: Snapshot }>();

export function shownSnapshot(snapshot: Snapshot, redaction: Redaction): Snapshot {
  const known = snapshots.get(snapshot);
  if (known?.redaction === redaction) return known.shown;
  const scrub = scrubOf(redaction);
  const files = new Map<string, FileEntry>();
  for (const [path, entry] of snapshot.files) {
    const name = scrub(path);
    // Paths that become the same are numbered, so that no file is lost.
    const shown = entry.kind === "link" ? { ...entry, target: scrub(entry.target) } : entry;
    files.set(files.has(name) ? `${name} ${files.size + 1}` : name, shown);
  }
  const environment = scrubJson(snapshot.environment, scrub) as ShellEnvironment;
  const leftOut = snapshot.leftOut.map((file) => ({ ...file, path: scrub(file.path) }));
  const shown = { ...snapshot, files, environment, leftOut };
  snapshots.set(snapshot, { redaction, shown });
  return shown;
}
