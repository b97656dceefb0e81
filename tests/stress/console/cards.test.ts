import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { launch } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { refunded, refunding } from "../../support/audit.ts";
import { CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import { fork, imported, settled } from "../../support/forks.ts";
import { playing } from "../../support/memory.ts";
import {
  button,
  card,
  inDialog,
  openDialog,
  REFUND_INPUT,
  shows,
  signingIn,
  visit,
} from "../../support/scenes/console.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

describe.runIf(CHROMIUM)("a call's card in the console", { timeout: 120_000 }, () => {
  const signIn = signingIn(sharedBrowser());

  test("says that a live fork's parent has made the call, also with other arguments", async () => {
    const api = await launch(refunding());
    const { id } = await refunded(api, { goal: "Refund 1182." });
    await api.until(await fork(api, id, { tools: "LIVE" }), "APPROVAL");
    await api.until(await fork(api, id, { tools: "LIVE", message: "Refund 1183." }), "APPROVAL");
    const page = await signIn(api, "approver", "/inbox");
    const made =
      /comes from a live fork of \w+, and has real effects. The original work has already made 1 call to refund: {"order":"1182"} Succeeded/;
    await shows(card(page, "Refund 1183."), made);
    await shows(card(page, "Refund 1182."), "The same call was made before");
    await shows(await openDialog(page, "Approve"), made);
  });

  test("says so too for the child of a live fork, and for a fork of a fork", async () => {
    let note = 0;
    const { model } = playing({
      Handle: [asks(["delegate", { agent: "clerk", goal: "Refund 7." }])],
      Refund: [() => asks(["refund", { order: "7", note: ++note }])],
    });
    const api = await launch(
      refunding({
        model,
        agent: { delegates: ["clerk"] },
        agents: { clerk: { instructions: "Do it.", tools: ["refund"] } },
      }),
    );
    const id = await api.start({ goal: "Handle it." });
    await api.until(id, "CHILDREN");
    await expect.poll(() => api.children(id)).toHaveLength(1);
    await api.approve((await api.untilCall((await api.children(id))[0].id, "AWAITING_APPROVAL")).id);
    await api.until(id, "COMPLETED");
    const between = await fork(api, id, { tools: "LIVE" });
    await api.cancel(between);
    const last = await fork(api, between, { tools: "LIVE" });
    await api.until(last, "CHILDREN");
    const page = await signIn(api, "approver", "/inbox");
    await shows(
      card(page, "Refund 7."),
      /live fork of fork-.*already made 1 call to refund: {"order":"7","note":1} Succeeded/,
    );
  });

  test("an edit starts from what was written, so a transform runs once, and a long change is marked", async () => {
    const run = vi.fn(() => "Done.");
    const input = z.object({
      dollars: z.number().transform((dollars) => dollars * 100),
      body: z.string(),
      headers: z
        .record(z.string(), z.string())
        .transform((all) =>
          Object.fromEntries(Object.entries(all).map(([name, value]) => [name.toLowerCase(), value])),
        ),
      notify: z.boolean().default(true),
    });
    const body = `${"Dear customer, ".repeat(40)}pay account 111`;
    const api = await launch({
      model: scripted(asks(["pay", { dollars: 64, body, stray: 1, headers: { "X-Shop": "a" } }]), "Done."),
      tools: { pay: { input, approval: { approvers: 2 }, run } },
    });
    const { id } = await api.until(await api.start(), "APPROVAL");
    const page = await signIn(api, "approver", "/inbox");
    await inDialog(page, "Edit", { body: body.replace("111", "999") });
    await shows(card(page, "1 of 2").locator("ins"), "999");
    await api.as("second").approve(`${id}.1.0`, { version: 2 });
    await api.until(id, "COMPLETED");
    expect(run.mock.calls[0][0]).toEqual({
      dollars: 6400,
      headers: { "x-shop": "a" },
      notify: true,
      body: body.replace("111", "999"),
    });
  });

  test("is edited in a form made from the schema, and then says who changed what, and whose approval is void", async () => {
    const asked = {
      order: "0012",
      amount: 64,
      reason: " Two\r\nlines ",
      address: { town: "Leeds", flat: null },
      items: [1],
    };
    const run = vi.fn(() => "Done.");
    const properties = {
      ...REFUND_INPUT.properties,
      address: { type: "object", properties: { town: { type: "string" } } },
      urgent: { type: "boolean" },
    };
    const api = await launch({
      model: scripted(asks(["refund", asked]), "Done."),
      tools: { refund: { input: { ...REFUND_INPUT, properties }, approval: { approvers: 2 }, run } },
    });
    const { id } = await api.until(await api.start(), "APPROVAL");
    const [first, editor] = [await signIn(api, "approver", "/inbox"), await signIn(api, "second", "/inbox")];
    await inDialog(first, "Approve");
    await shows(card(first, "1 of 2"), /approver approved.*You have approved\./);
    expect(await button(first, "Approve").count()).toBe(0);

    const dialog = await openDialog(editor, "Edit", { amount: "10.5", "address.town": "York", "items (JSON)": "[1," });
    await dialog.getByLabel("method").selectOption({ label: "voucher" });
    await dialog.getByLabel("urgent").selectOption({ label: "false" });
    await button(dialog, "Approve as edited").click();
    await shows(dialog.getByRole("alert"), "Not done. items must be JSON.");
    await dialog.getByLabel("items (JSON)").fill("[1]");
    await button(dialog, "Approve as edited").click();

    await shows(
      card(first, "1 of 2"),
      /second edited the arguments on .*amount: from 64 to 10.5.*The earlier approval by approver is void\./,
    );
    await shows(card(first, "1 of 2"), 'address.town: from "Leeds" to "York"');
    await inDialog(first, "Approve");
    await api.until(id, "COMPLETED");
    expect(run.mock.calls[0][0]).toEqual({
      ...asked,
      amount: 10.5,
      method: "voucher",
      urgent: false,
      address: { town: "York", flat: null },
    });
  });

  test("says that the task is paused or cancelled, and offers nothing that would be refused", async () => {
    const { model } = playing({ Refund: [asks("refund")], Ship: [asks("ship")] });
    const tools = {
      refund: { approval: { excludeStarter: true }, run: () => "Done." },
      ship: { run: () => Promise.reject(new Error("No answer.")) },
    };
    const api = await launch({ model, tools });
    await api.pause((await api.until(await api.start({ goal: "Refund." }), "APPROVAL")).id);
    const { id } = await api.until(await api.start({ goal: "Ship." }), "RESOLUTION");
    await api.cancel(id);
    const page = await signIn(api, "admin", "/inbox");

    await shows(card(page, "Refund."), /The task is paused.*must be approved by someone other than the task's starter/);
    expect(await card(page, "Refund.").getByRole("button").allInnerTexts()).toEqual(["Deny"]);
    await shows(card(page, "Ship."), "The task has been cancelled.");
    const dialog = await openDialog(page, "Resolve");
    expect(await dialog.getByRole("option").allInnerTexts()).toEqual(["Choose", "It happened", "It did not happen"]);

    await visit(page, `/tasks/${await settled(api, await fork(api, id)).then((task) => task.id)}`);
    expect(await page.getByRole("button", { name: /^(Pause|Close|Cancel|Erase|Send)$/ }).count()).toBe(0);
  });

  test("who approved and who denied, undos, dry runs and imports are marked wherever a call is shown", async () => {
    const refund = {
      input: { type: "object" },
      approval: { approvers: 2 },
      run: () => "Done.",
      compensate: () => "Undone.",
    };
    const api = await launch(refunding({ tools: { refund } }));
    const decide = async (id, second) => {
      const call = await api.untilCall(id, "AWAITING_APPROVAL");
      await api.as("approver").approve(call.id);
      await api.as("second")[second](call.id);
    };
    const [denied, undone] = [await api.start({ goal: "Refund 1." }), await api.start({ goal: "Refund 2." })];
    await decide(denied, "deny");
    await decide(undone, "approve");
    await api.until(undone, "COMPLETED");
    const dry = (await settled(api, await fork(api, undone))).id;
    await api.compensate(undone);
    const page = await signIn(api, "auditor", "/inbox");
    await shows(card(page, "Refund 2."), "Waiting for approval: the undo of refund, 0 of 2 Undo");
    await api.as("approver").approve(`${undone}.1.0.undo1`, { arguments: { order: "3" } });
    await shows(card(page, "Refund 2."), 'order: from "2" to "3"');
    await api.as("second").approve(`${undone}.1.0.undo1`, { version: 2 });
    await api.waitFor(undone, async () => expect(await api.eventTypes(undone)).toContain("CompensationFinished"));
    const messages = [
      { role: "user", content: "Refund 4." },
      asks("refund"),
      { role: "tool", tool_call_id: "call_0", content: "Done." },
    ];
    const [past] = await imported(api, { messages });

    const MARKS = {
      "/audit": [
        /Denied Refund 1. approver approved, second denied/,
        /Succeeded Undone/,
        /Succeeded Undo /,
        /Succeeded Imported/,
      ],
      "/audit?of=events&tool=refund": [
        /Dry run The outcome of refund was taken from/,
        /second approved the undo of refund/,
        /Imported/,
      ],
      [`/tasks/${denied}`]: [/refund Denied approver approved, second denied/],
      [`/tasks/${undone}`]: [/Step 1 refund Succeeded Undone/, /Undo refund Succeeded Undo /],
      [`/tasks/${dry}`]: [/refund Succeeded Dry run Recorded/],
      [`/tasks/${past}`]: [/refund Succeeded Imported/],
      [`/calls/${undone}.1.0`]: [/Succeeded Undone Irreversible Its undo/],
      [`/calls/${dry}.1.0`]: [/Succeeded Dry run/],
      [`/compare?a=${undone}&b=${dry}`]: [/refund Succeeded Undone/, /refund Succeeded Dry run/],
    };
    for (const [path, marks] of Object.entries(MARKS)) {
      await visit(page, path);
      for (const mark of marks) await shows(page.getByRole("main"), mark);
    }
  });

  test("the inbox pages both ways, and lists tasks that paused themselves but not those that a person paused", async () => {
    const { model } = playing({ Refund: [asks("refund")], Loop: times(20, () => asks("look")) });
    const tools = { refund: { approval: true, run: () => "Done." }, look: { effect: "read", run: () => "The same." } };
    const api = await launch({ model, tools });
    const ids = [];
    for (let n = 1; n <= 21; n++) ids.push((await api.until(await api.start({ goal: `Refund ${n}.` }), "APPROVAL")).id);
    await api.pause(ids[0]);
    await api.until(await api.start({ goal: "Loop." }), "PAUSED");
    const page = await signIn(api, "viewer", "/inbox");
    const goals = () =>
      page
        .getByRole("main")
        .getByRole("link", { name: /^(Refund|Loop)/ })
        .allInnerTexts();
    const firstPage = [...times(20, (n) => `Refund ${n + 1}.`), "Loop."];

    await expect.poll(goals).toEqual(firstPage);
    await shows(card(page, "Loop."), /^Paused itself/);
    await shows(page.getByRole("navigation"), "Inbox 22");
    await button(page, "Next page").click();
    await expect.poll(goals).toEqual(["Refund 21.", "Loop."]);
    await button(page, "Previous page").click();
    await expect.poll(goals).toEqual(firstPage);
  });
});
