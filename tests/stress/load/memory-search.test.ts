import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { episode, recalled, remember } from "../../support/memory.ts";
import { scripted } from "../../support/scripted-model.ts";

test("in a scope too large to score whole, a rare word, a rare pair of common words and a common word are all found", async () => {
  const api = await launch({ model: scripted("Done.") });
  for (let batch = 0; batch < 4; batch++)
    await remember(
      api,
      times(1000, (n) => episode(`${n % 2 ? "red apple" : "green pear"} number${n % 50}`)),
    );
  await remember(api, [episode("a red pear"), episode("one quince")]);
  await expect.poll(async () => (await recalled(api, "red pear"))[0]).toBe("a red pear");
  expect([(await recalled(api, "green quince"))[0], (await recalled(api, "apple")).length]).toEqual(["one quince", 10]);
});
