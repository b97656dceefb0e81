/**
 * What a config deploys, small enough to be stored and compared. For each part, such as `tool refund`, it has a digest
 * of each aspect, such as `input`. Of code, it covers only approval functions, `next` functions and workflows.
 */
export type Outline = Record<string, Record<string, string>>;

export interface ConfigChange {
  part: string;
  change: "added" | "removed" | "changed";
  /** What differs in a part that has changed. */
  aspects: string[];
}

export function changesBetween(running: Outline, next: Outline): ConfigChange[] {
  return [...new Set([...Object.keys(running), ...Object.keys(next)])].sort().flatMap((part): ConfigChange[] => {
    const [before, after] = [running[part], next[part]];
    if (!before || !after) return [{ part, change: before ? "removed" : "added", aspects: [] }];
    const aspects = Object.keys({ ...after, ...before }).filter((aspect) => before[aspect] !== after[aspect]);
    return aspects.length > 0 ? [{ part, change: "changed", aspects }] : [];
  });
}

/** Whether the deploy adds or removes that part, or changes one of these aspects of it. */
export type Touches = (part: string, ...aspects: string[]) => boolean;

/** With nothing to compare with, any part may have changed. */
export function touchedBy(changes: readonly ConfigChange[] | null): Touches {
  const byPart = new Map(changes?.map((each) => [each.part, each]));
  return (part, ...aspects) => {
    const found = byPart.get(part);
    if (!found) return changes === null;
    return found.change !== "changed" || aspects.some((aspect) => found.aspects.includes(aspect));
  };
}
