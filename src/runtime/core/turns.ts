/** A queue in which groups take turns, and each group's items keep their order. */
export class Turns<Item> {
  private readonly groups = new Map<unknown, Set<Item>>();
  private readonly keys = new Map<Item, unknown>();

  get size(): number {
    return this.keys.size;
  }

  add(key: unknown, item: Item): void {
    this.keys.set(item, key);
    this.groups.set(key, (this.groups.get(key) ?? new Set<Item>()).add(item));
  }

  delete(item: Item): boolean {
    if (!this.keys.has(item)) return false;
    const key = this.keys.get(item);
    const group = this.groups.get(key);
    group?.delete(item);
    if (group?.size === 0) this.groups.delete(key);
    return this.keys.delete(item);
  }

  /** The first item of the group whose turn it is. That group goes to the back, and the item stays until it is deleted. */
  next(): Item | undefined {
    for (const [key, group] of this.groups) {
      this.groups.delete(key);
      this.groups.set(key, group);
      return group.values().next().value;
    }
    return undefined;
  }
}
