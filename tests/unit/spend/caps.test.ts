import { expect, test } from "vitest";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { configWith } from "../../support/config.ts";
import { scripted } from "../../support/scripted-model.ts";

test("a cap in dollars on a model without a price is refused at start", () => {
  const config = configWith({ model: scripted("Done."), spend: { day: { usd: 5 } } });
  expect(() => resolveConfig(config, "The config", {})).toThrow("models.default has no price");
});
