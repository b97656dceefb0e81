/**
 * A cache of folded streams that may be lost at any time. It gives back only what this same build has put there,
 * unchanged. A snapshot goes with its owner's key, so it must hold no content of another owner.
 */
export interface SnapshotStore {
  get<Snapshot>(id: string): Promise<Snapshot | undefined>;
  put(id: string, ownerRef: string | null, snapshot: object): Promise<void>;
}
