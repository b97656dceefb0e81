import { describe, expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import { lookingModel, outsider } from "../../support/gateway.ts";
import { faultsOnScreens, inDialog, openDialog, unfold, visit } from "../../support/scenes/console.ts";

const claim = {
  tools: ["pay"],
  async run(flow, { amount }) {
    await flow.step("look up the policy", () => ({ limit: 100 }));
    await flow.step("<b>score</b>", () => Promise.reject(new Error("The scorer is away."))).catch(() => {});
    flow.changed("cap-payments");
    await flow.tool("pay", { amount });
    return { paid: amount };
  },
};

describe.runIf(CHROMIUM)("the console", { timeout: 120_000 }, () => {
  const browse = sharedBrowser();

  test("starts a workflow on an input and tells its steps, and marks what a caller of the gateway reported", async () => {
    const tools = { pay: { input: { type: "object" }, approval: true, run: () => "Paid." } };
    const api = await launch({ model: (await lookingModel()).model, tools, workflows: { claim } });
    const { page, trouble } = await browse(`${api.url}/tasks#token=admin`);
    const dialog = await openDialog(page, "Start a task", { "Input for a workflow": '{"amount": 80}' });
    await dialog.getByLabel("Agent").selectOption("claim");
    await dialog.locator("[type=submit]").click();
    await inDialog(page, "Approve");
    await page.getByText("The code returned.").waitFor();
    await unfold(page);
    const story = () => page.locator(".story").innerText();
    expect(await story()).toMatch(
      /look up the policy.*"limit": ?100.*<b>score<\/b>\s+Threw.*The scorer is away\..*cap-payments.*pay/s,
    );
    trouble.push(...(await faultsOnScreens(page, "workflow", true)));

    const { tasks } = await outsider(api).loop("Read 1 page.");
    await visit(page, `/tasks/${tasks[0]}`);
    await unfold(page);
    expect(await story()).toMatch(/lookup.*reported by the caller.*walruses/is);
    expect([...trouble, ...(await faultsOnScreens(page, "observed", true))]).toEqual([]);
  });
});
