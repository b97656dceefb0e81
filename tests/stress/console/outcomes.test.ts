import { describe, expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { refunding } from "../../support/audit.ts";
import { axeFindings, CHROMIUM, sharedBrowser } from "../../support/browser.ts";
import { finished, memoriesOf, playing, remember } from "../../support/memory.ts";
import {
  busyServer,
  button,
  card,
  holdBack,
  inDialog,
  loseReply,
  openDialog,
  SCREENS,
  shows,
  signingIn,
  tray,
  visit,
} from "../../support/scenes/console.ts";
import { asks, scripted } from "../../support/scripted-model.ts";

const saidByUser = async (api, id) =>
  (await api.messages(id)).slice(1).flatMap(({ role, text }) => (role === "USER" ? text : []));

/** Clicks a button, and then the same spot again once the page has changed. */
async function clickTwice(page, name, changed) {
  const { x, y, width, height } = await button(page, name).boundingBox();
  await page.mouse.click(x + width / 2, y + height / 2);
  await changed();
  await page.mouse.click(x + width / 2, y + height / 2);
  await page.evaluate('fetch("/healthz").then(() => {})');
}

describe.runIf(CHROMIUM)("an action's outcome in the console", { timeout: 120_000 }, () => {
  const signIn = signingIn(sharedBrowser());

  test("a Deny that loses to a colleague's Approve says so, also after the card has gone and after a reload", async () => {
    const api = await launch(refunding());
    const { id } = await api.until(await api.start(), "APPROVAL");
    const [denier, approver] = [await signIn(api, "approver", "/inbox"), await signIn(api, "second", "/inbox")];
    const release = await holdBack(denier, "Deny");
    const dialog = await openDialog(denier, "Deny", { Comment: "Too much." });
    await button(dialog, "Deny").click();
    await inDialog(approver, "Approve");
    await shows(tray(approver), "second approved. The call to refund");
    await api.until(id, "COMPLETED");
    await denier.getByText("Nothing is waiting for a person.").waitFor();
    release();

    const lost = "Not done. The call was settled in the meantime. second approved. The call to refund has run.";
    await shows(dialog.getByRole("alert"), lost);
    await api.until(await api.start(), "APPROVAL");
    await card(denier, "Waiting for approval").waitFor();
    await shows(dialog.getByRole("alert"), lost);
    expect([await dialog.getByLabel("Comment").inputValue(), await button(dialog, "Deny").isDisabled()]).toEqual([
      "Too much.",
      true,
    ]);
    await denier.reload();
    await shows(tray(denier), `Deny refund: ${lost}`);
    expect(await axeFindings(denier)).toEqual([]);
  });

  test("an open dialog stops offering a call that a colleague has edited, and keeps what was typed", async () => {
    const api = await launch(
      refunding({ tools: { refund: { input: { type: "object" }, approval: { approvers: 2 }, run: () => "Done." } } }),
    );
    const { id } = await api.untilCall(await api.start(), "AWAITING_APPROVAL");
    const page = await signIn(api, "approver", "/inbox");
    await openDialog(page, "Approve", { Comment: "Checked with the shop." });
    await page.reload();
    const dialog = await openDialog(page, "Approve");
    await api.as("second").approve(id, { arguments: { order: "9" } });
    await shows(dialog, "The call has changed since you opened this.");
    expect([await dialog.getByLabel("Comment").inputValue(), await button(dialog, "Approve").isDisabled()]).toEqual([
      "Checked with the shop.",
      true,
    ]);
  });

  test("a draft for one question is never sent as the answer to the next", async () => {
    const ask = (question) => asks(["ask_person", { question }]);
    const api = await launch({
      model: scripted(ask("Keep the order?"), ask("Delete the account?"), "Done."),
      agent: { tools: ["ask_person"] },
    });
    const { id } = await api.until(await api.start(), "INPUT");
    const [onTask, inInbox] = [await signIn(api, "operator", `/tasks/${id}`), await signIn(api, "admin", "/inbox")];
    await onTask.getByLabel("Answer").fill("Yes.");
    const dialog = await openDialog(inInbox, "Answer", { "Your answer": "Yes, please." });
    await api.send(id, "No.");
    await onTask.getByText("Delete the account?", { exact: true }).waitFor();

    await onTask.getByText("You wrote this for a question that is no longer open.").waitFor();
    expect([await onTask.getByRole("textbox").inputValue(), await button(onTask, "Send").isDisabled()]).toEqual([
      "Yes.",
      true,
    ]);
    await button(dialog, "Send").click();
    await shows(dialog.getByRole("alert"), "Not done. The question is no longer open");
    expect(await dialog.getByLabel("Your answer").inputValue()).toBe("Yes, please.");
    expect((await api.task(id)).question).toBe("Delete the account?");

    await button(onTask, "Use it to answer the open question").click();
    await button(onTask, "Send").click();
    await api.until(id, "COMPLETED");
    expect(await saidByUser(api, id)).toEqual(["No.", "Yes."]);
  });

  test("after a lost reply, the same message is sent once and a new message is sent too", async () => {
    const api = await launch({ model: scripted("Go on.") });
    const { id } = await api.until(await api.as("user").start({ conversation: true }), "INPUT");
    const page = await signIn(api, "user", `/tasks/${id}`);
    const sendLost = async (text) => {
      await loseReply(page, "Send");
      await page.getByRole("textbox").fill(text);
      await button(page, "Send").click();
      await shows(page.getByRole("alert"), "This may or may not have been done.");
    };
    const sent = async () => {
      await button(page, "Send").click();
      await expect.poll(() => page.getByRole("textbox").inputValue()).toBe("");
    };
    await sendLost("One.");
    await page.reload();
    await sent();
    await sendLost("Two.");
    await page.getByRole("textbox").fill("Three.");
    await sent();
    await sendLost("Yes.");
    for (const text of ["", "Yes."]) await page.getByRole("textbox").fill(text);
    await sent();
    expect(await saidByUser(api, id)).toEqual(["One.", "Two.", "Three.", "Yes.", "Yes."]);
  });

  test("Run now names its task and runs once, and two clicks on Pause leave a trigger paused", async () => {
    const api = await launch({
      model: scripted("Done."),
      triggers: { sweep: { agent: "agent", goal: "Sweep.", every: "90m" } },
    });
    const page = await signIn(api, "operator", "/triggers");
    await shows(page.getByRole("table").first(), "Every 90 minutes");
    await loseReply(page, "FireTrigger");
    await button(page, "Run now").dblclick();
    const dialog = page.getByRole("dialog");
    await button(dialog, "Run now").dblclick();
    await shows(dialog.getByRole("alert"), "may or may not");
    await button(dialog, "Run now").click();
    await shows(tray(page), "sweep had already started a task.");
    const { nodes } = (await api.query("{ tasks { nodes { id } } }")).tasks;
    expect([await tray(page).getByRole("link").getAttribute("href")]).toEqual(nodes.map(({ id }) => `/tasks/${id}`));
    await page.getByText("operator asked for a run.").waitFor();

    await clickTwice(page, "Pause", () => page.getByText("operator paused the trigger.").waitFor());
    expect((await api.query('{ trigger(name: "sweep") { paused } }')).trigger.paused).toBe(true);
  });

  test("two clicks on Pause leave a task paused, and Close asks first", async () => {
    const api = await launch({ model: scripted("Go on.") });
    const { id } = await api.until(await api.start({ conversation: true }), "INPUT");
    const page = await signIn(api, "operator", `/tasks/${id}`);
    await clickTwice(page, "Pause", () => button(page, "Resume").waitFor());
    await button(await openDialog(page, "Close"), "Back").click();
    expect((await api.eventTypes(id)).filter((type) => /Paused|Resumed|Closed/.test(type))).toEqual(["TaskPaused"]);

    await inDialog(page, "Resume");
    await inDialog(page, "Close");
    await api.until(id, "COMPLETED");
    await page.getByText("operator closed the conversation.").waitFor();
  });

  test("a raise does not lower a colleague's, and a Deny is not taken for other arguments", async () => {
    const { model } = playing({ Look: [asks("look"), asks("refund")], Refund: [asks("refund")] });
    const tools = {
      look: { effect: "read", run: () => "Seen." },
      refund: { input: { type: "object" }, approval: { approvers: 2 }, run: () => "Done." },
    };
    const api = await launch({ model, tools, agent: { budget: { steps: 1 } } });
    const { id } = await api.until(await api.start({ goal: "Look." }), "BUDGET");
    const page = await signIn(api, "admin", "/inbox");
    const raising = await openDialog(page, "Raise the budget");
    await api.raise(id, { steps: 50 });
    await button(raising, "Raise the budget").click();
    await shows(raising.getByRole("alert"), "Not done. The limit of steps has been changed to 50");
    await button(raising, "Back").click();

    const release = await holdBack(page, "Deny");
    const denying = await openDialog(page, "Deny");
    await button(denying, "Deny").click();
    const edited = await api.as("second").approve(`${id}.2.0`, { arguments: { order: "2" } });
    release();
    await shows(denying.getByRole("alert"), "Not done. The call has changed since you opened this.");
    expect([edited.version, (await api.calls(id))[1].status]).toEqual([2, "AWAITING_APPROVAL"]);
  });

  test("Forget and Correct list what else they remove, and say that a procedure is everybody's", async () => {
    const { model } = playing({ "Where do I live": ["You live in Leeds."], "What time": ["It is noon."] });
    const api = await launch({ model, agent: { memory: true } });
    await remember(api, [
      { key: "town", text: "Lives in Leeds." },
      { kind: "PROCEDURE", subject: null, text: "Greet first." },
    ]);
    for (const goal of ["Where do I live?", "What time is it?"]) await finished(api, { goal });
    const page = await signIn(api, "operator", "/memory?subject=customer-1");
    const row = (text) => page.getByRole("row").filter({ hasText: text });

    for (const change of ["Correct", "Forget"]) {
      const dialog = await openDialog(page, change, {}, row("Greet first."));
      await shows(dialog, "This procedure is shared by all users");
      await button(dialog, "Back").click();
    }
    const correction = await openDialog(page, "Correct", { Text: "Lives in York." }, row("town:"));
    await shows(correction, /no longer show 1 other memory that rests on the old text: Episode: Task: Where do I live/);
    await button(correction, "Correct").click();
    await shows(tray(page), "The memory was corrected.");
    const { recall } = await api.query(
      '{ recall(input: { agent: "agent", subject: "customer-1", query: "", kind: [EPISODE] }) { overtaken memory { text } } }',
    );
    expect(recall.filter(({ overtaken }) => overtaken).map(({ memory }) => memory.text)).toEqual([
      expect.stringContaining("Where do I live"),
    ]);

    const forgetting = await openDialog(page, "Forget", {}, row("Lives in York."));
    await shows(forgetting, /3 other memories go with it: Earlier version: Lives in Leeds\..*Where do I live/);
    await button(forgetting, "Forget for good").click();
    await shows(tray(page), "The memory was forgotten.");
    expect((await memoriesOf(api, { history: true })).map(({ text }) => text)).toEqual(["Greet first."]);
  });

  test("on a phone, the inbox settles every kind of wait, and a subject and a task are erased", async () => {
    const { api, waiting, asking, doubted, spent, paused, done, views } = await busyServer();
    const page = await signIn(api, "admin", "/inbox", SCREENS.phone);
    await inDialog(page, "Edit", { amount: "10" }, card(page, "for a cracked lid."));
    const resolving = await openDialog(page, "Resolve");
    await resolving.getByLabel("What happened").selectOption("SUCCEEDED");
    await button(resolving, "Resolve").click();
    await inDialog(page, "Answer", { "Your answer": "Redirect it." });
    await inDialog(page, "Raise the budget");
    await inDialog(page, "Resume");
    for (const id of [waiting, asking, doubted]) await api.until(id, "COMPLETED");
    expect((await api.calls(waiting)).find(({ tool }) => tool === "refund").arguments.amount).toBe(10);
    await expect.poll(async () => (await api.task(spent)).usage.steps).toBe(8);
    expect(await api.eventTypes(paused)).toContain("TaskResumed");

    await visit(page, views.subject);
    await inDialog(page, "Erase", { "The name again": "customer-1" });
    await shows(tray(page), "Receipt");
    await page.getByText("Nothing is held about customer-1.").waitFor();
    await visit(page, `/tasks/${waiting}`);
    await inDialog(page, "Erase");
    await page.getByRole("heading", { name: "(erased)" }).waitFor();
    // The story is a query of its own, whose answer may come after the heading's.
    await expect.poll(() => page.getByRole("main").innerText()).not.toMatch(/kettle|Fork|Erase\n/);
    await shows(page.getByRole("main"), /The task completed/);
    expect([(await api.task(done)).goal, (await api.task(waiting)).goal]).toEqual([null, null]);
  });
});
