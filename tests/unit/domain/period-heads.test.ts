import { expect, test } from "vitest";
import { TaskHeads } from "../../../src/domain/audit/period/heads.ts";

const STREAM = "perdure.task-order-1";

test("a disposal accounts for what was sealed before it, and not for a later task of the same name", () => {
  const heads = new TaskHeads();
  heads.add({ number: 1, at: "2031-01-01T00:00:00.000Z" }, [[STREAM, 3, "first"]], {});
  heads.dispose({ at: "2031-06-01T00:00:00.000Z", streams: [STREAM] });
  heads.add({ number: 2, at: "2031-02-01T00:00:00.000Z" }, [[STREAM, 5, "second"]], {});
  expect([heads.unsettled(), [...heads.disposedTasks]]).toEqual([[], ["order-1"]]);

  heads.add({ number: 9, at: "2031-07-01T00:00:00.000Z" }, [[STREAM, 3, "another"]], {});
  expect(heads.unsettled()).toEqual([{ stream: STREAM, seal: 9 }]);
});

test("every head of a task must be met, so a stream that was rewritten between two seals is not accounted for", () => {
  const heads = new TaskHeads();
  heads.add({ number: 1, at: "2031-01-01T00:00:00.000Z" }, [[STREAM, 3, "original"]], {});
  heads.add({ number: 2, at: "2031-01-02T00:00:00.000Z" }, [[STREAM, 5, "rewritten"]], {});
  heads.settle({ stream: STREAM, hash: "rewritten" });

  expect(heads.unsettled()).toEqual([{ stream: STREAM, seal: 1 }]);
});
