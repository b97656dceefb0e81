import { expect, test } from "vitest";
import { GROUPS } from "../../../src/projections/engine/projection.ts";
import { sharesOf } from "../../../src/projections/engine/projector.ts";
import { times } from "../../support/async.ts";

const groups = Object.keys(GROUPS);
const candidates = (count, partitions) => times(count, (n) => ({ process: `p${n}`, groups, partitions }));
const ledBy = (all) =>
  all.map(({ process }) => sharesOf(process, all).map(({ group, partition }) => `${group} ${partition.index}`));

test("each partition of each group has exactly one leader", () => {
  for (const count of [1, 2, 3, 5, 9])
    for (const partitions of [1, 2, 3])
      expect(ledBy(candidates(count, partitions)).flat().sort()).toEqual(
        groups.flatMap((group) => times(partitions, (index) => `${group} ${index}`)).sort(),
      );
});

test("processes take whole partitions first, and a group that one has given up goes to another", () => {
  expect(ledBy(candidates(2, 2))).toEqual([0, 1].map((index) => groups.map((group) => `${group} ${index}`)));
  const [first, second] = candidates(2, 1);
  expect(ledBy([first, second])).toEqual([
    ["queue 0", "tasks 0"],
    ["audit 0", "general 0"],
  ]);
  expect(ledBy([{ ...first, groups: ["tasks"] }, second])).toEqual([["tasks 0"], ["queue 0", "audit 0", "general 0"]]);
});
