import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { episode, recalled, remember } from "../../support/memory.ts";
import { scripted } from "../../support/scripted-model.ts";
import { simulated } from "../../support/triggers.ts";

test("search finds words in English, Chinese, Japanese and Korean, and uses neighbours, speakers, dates and filters", async () => {
  const api = await simulated({ model: scripted("Done.") }, "2031-03-12T12:00:00Z");
  await remember(api, [
    ...[
      "今天玩成语接龙游戏",
      "明天去北京开会",
      "東京でラーメンを食べた",
      "서울에서 친구를 만났다",
      "We bought crêpes at the café.",
    ].map((text) => episode(text)),
    episode("What is your dog called?", { thread: "chat", speaker: "first" }),
    episode("Biscuit.", { thread: "chat", speaker: "second" }),
    episode("I went swimming.", { speaker: "north", occurredAt: "2023-05-08T10:00:00Z" }),
    episode("I went swimming again.", { speaker: "south", occurredAt: "2031-03-11T10:00:00Z" }),
    episode("Lunch with Acme Labs.", { occurredAt: "2031-03-04T10:00:00Z", importance: 0.9 }),
    episode("A coupon.", { expiresAt: "2031-03-13T00:00:00Z" }),
  ]);
  const FIRSTS = {
    成语接龙: "今天玩成语接龙游戏",
    北京: "明天去北京开会",
    ラーメン: "東京でラーメンを食べた",
    친구: "서울에서 친구를 만났다",
    "BUYING crepe": "We bought crêpes at the café.",
    "What did second say that the dog is called?": "Biscuit.",
    "Did north swim?": "I went swimming.",
    "swimming in May 2023": "I went swimming.",
    "What happened yesterday?": "I went swimming again.",
    上周: "Lunch with Acme Labs.",
    coupon: "A coupon.",
  };
  const firsts = await Promise.all(Object.keys(FIRSTS).map(async (query) => [query, (await recalled(api, query))[0]]));
  expect(Object.fromEntries(firsts)).toEqual(FIRSTS);
  for (const filter of [
    { entity: "acme labs" },
    { minImportance: 0.8 },
    { since: "2031-03-01T00:00:00Z", until: "2031-03-05T00:00:00Z" },
  ]) {
    expect(await recalled(api, "", filter)).toEqual(["Lunch with Acme Labs."]);
  }
  await api.after("1d");
  expect([await recalled(api, "coupon"), await recalled(api, "giraffe")]).toEqual([[], []]);
});

test("the last word of a long query counts as the first does, and a query past the limit is refused", async () => {
  const api = await launch({ model: scripted("Done.") });
  await remember(api, episode("Is allergic to peanuts."));
  const preamble = times(400, (n) => `word${n}`).join(" ");
  expect(await recalled(api, `${preamble} peanuts`)).toEqual(["Is allergic to peanuts."]);
  const characters = times(3900, (n) => String.fromCodePoint(0x4e00 + n)).join("");
  expect(await recalled(api, `${characters} peanuts`)).toEqual(["Is allergic to peanuts."]);
  await expect(recalled(api, `${"word ".repeat(800)}peanuts`)).rejects.toMatchObject(
    refusal("BAD_USER_INPUT", "4000 characters"),
  );
});
