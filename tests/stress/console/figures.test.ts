import { describe, expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { refunding } from "../../support/audit.ts";
import { CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import { NOON_ZONE } from "../../support/config.ts";
import { settled } from "../../support/forks.ts";
import { playing } from "../../support/memory.ts";
import { card, shows, signingIn, visit } from "../../support/scenes/console.ts";
import { asks } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";

describe.runIf(CHROMIUM)("the console's figures", { timeout: 120_000 }, () => {
  const signIn = signingIn(sharedBrowser());

  test("Today is the caps' day, a reached cap says when it resets, and tiles, plots and tables agree", async () => {
    const { model } = playing({
      Fail: [{ role: "assistant", refusal: "No." }],
      Loop: times(20, () => asks("look")),
      Wait: [asks("refund")],
    });
    const parts = (usd) => ({
      model: { ...model, price: { input: 1000, output: 0 } },
      tools: { refund: { approval: true, run: () => "Done." }, look: { effect: "read", run: () => "The same." } },
      agent: { spend: { day: { usd } } },
      agents: { other: { instructions: "Help.", tools: ["refund"] } },
    });
    const api = await launch(parts(100));
    for (const goal of ["Succeed.", "Fail.", "Loop.", "Wait."]) await settled(api, await api.start({ goal }));
    await settled(api, await api.start({ agent: "other", goal: "Wait." }));
    await api.reload(parts(0.1));
    const held = await api.until(await api.start(), "BUDGET");
    const [{ spent }] = (await api.query("{ spendCaps { spent } }")).spendCaps;
    const cost = `$${spent.toFixed(2)}`;
    const page = await signIn(api, "viewer", "/overview?agent=agent&days=1", {
      timezoneId: "Asia/Kolkata",
      locale: "en-US",
    });

    const today = new Date().toLocaleDateString("en-CA", { timeZone: NOON_ZONE });
    await shows(card(page, "Today, in"), `Started 5 Completed 1 Failed 1 Paused itself 1 Cost ${cost}`);
    await shows(card(page, "By day, in"), `${today} 5 1 1 1 ${cost} 3`);
    await shows(card(page, "By agent and version"), new RegExp(`agent \\w+ 5 1 1 1 \\${cost} 33%.*the model refused`));
    await shows(card(page, "Outcomes"), "Completed: 1 Failed: 1 Paused itself: 1");
    await shows(card(page, "Spend caps"), /Reached No model call starts. It resets on .* 12:00 AM (GMT|UTC)/);
    await shows(card(page, "Spend caps"), `${cost} of $0.10`);
    await shows(page.locator(".tiles"), "0 Queued now 0 Running now 2 Waiting now 1 Paused now");
    await page.getByRole("link", { name: "Waiting now" }).click();
    await expect.poll(() => page.locator("tbody tr").count()).toBe(2);
    await shows(page.locator("tbody time").first(), /GMT\+5:30$/);

    await visit(page, `/tasks/${held.id}`);
    await shows(card(page, "Waiting for budget").first(), /A spend cap has been reached. It resets on .*GMT\+5:30/);
  });

  test("the backlog includes tasks from before the period", async () => {
    const api = await launch(refunding());
    const [old] = await Promise.all(times(2, async () => api.until(await api.start(), "APPROVAL")));
    await api.query("{ tasks { totalCount } }");
    await sql(
      api.stores.DATABASE_URL,
      "update perdure_read.tasks set created_at = now() - interval '100 days' where id = $1",
      [old.id],
    );
    const page = await signIn(api, "viewer", "/overview");
    await shows(card(page, "Backlog"), "Open from before: 1 Open from this period: 1");
    await shows(page.locator(".tiles"), "2 Waiting now");
  });
});
