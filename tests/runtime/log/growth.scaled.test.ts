import { expect, test } from "vitest";
import { launch } from "../../support/runtime.ts";
import { scaled } from "../../support/scale.ts";
import { bytesStoredFor } from "../../support/stored-bytes.ts";

const STEPS = scaled({ small: 60, full: 200 });

test("the log grows in step with the work", async () => {
  expect((await bytesStoredFor(launch, STEPS, 1000)) / (await bytesStoredFor(launch, STEPS / 10, 1000))).toBeLessThan(
    10.5,
  );
});
