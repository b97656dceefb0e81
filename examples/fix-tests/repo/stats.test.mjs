import assert from "node:assert/strict";
import { test } from "node:test";
import { median } from "./stats.mjs";

test("numbers are ordered by their value", () => assert.equal(median([10, 9, 2]), 9));

test("an even count gives the mean of the middle two", () => assert.equal(median([1, 2, 3, 4]), 2.5));
