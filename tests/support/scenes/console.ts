import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { launch } from "../app.ts";
import { gate } from "../async.ts";
import { refunded } from "../audit.ts";
import { axeFindings } from "../browser.ts";
import { startBulk } from "../bulk.ts";
import { command } from "../command.ts";
import { fork, settled } from "../forks.ts";
import { remember } from "../memory.ts";
import { scratchFolder } from "../scratch.ts";
import { asks, repliesIn, scripted } from "../scripted-model.ts";

export const REFUND_INPUT = {
  type: "object",
  required: ["order", "amount"],
  properties: {
    order: { type: "string", description: "The order's number." },
    amount: { type: "number", minimum: 0, description: "In dollars." },
    method: { enum: ["card", "voucher"] },
    reason: { type: "string" },
  },
};

const thinking = (reasoning_content, turn) => ({ ...turn, reasoning_content });
const plan = (...steps) => ["update_plan", { steps }];

const TURNS = {
  Refund: [
    thinking(
      "I need the order's total before I can refund it.",
      asks(
        plan(
          { id: "find", title: "Find the order", status: "running" },
          { id: "pay", title: "Refund it", after: ["find"] },
        ),
        ["lookup", { order: "1182" }],
      ),
    ),
    ({ messages }) => ({
      ...asks(
        [
          "refund",
          {
            order: "1182",
            amount: messages[0].content.includes("half") ? 32 : 64,
            reason: "The kettle arrived with a cracked lid.",
          },
        ],
        plan({ id: "find", status: "done" }, { id: "pay", status: "running" }),
        ["update_facts", { facts: [{ text: "The kettle cost $64.", source: "lookup" }] }],
      ),
      content: "Order 1182 is one **kettle**, for $64. It is within the returns period, so I will refund it in full.",
    }),
    "Order 1182 has been **refunded**.\n\n- Amount: $64\n- The money should arrive within three days.",
  ],
  Change: [
    asks(["ask_person", { question: "The parcel has left. Send it back, or redirect it to the new address?" }]),
    "Redirected.",
  ],
  Ship: [asks(["ship", { order: "1207" }]), "Shipped."],
  Check: [(request) => asks(["lookup", { order: String(repliesIn(request)) }])],
  Compare: [
    asks(["delegate", { agent: "researcher", goal: "Find the carrier's prices." }]),
    "| Carrier | Price |\n|---|---|\n| Post | $4 |",
  ],
  Find: ["The post costs $4."],
  Translate: [
    () => Promise.reject(Object.assign(new Error("The account has no access to this model."), { status: 403 })),
  ],
};

/** A server with something to show in every view. */
export async function busyServer() {
  const order = { type: "object" };
  const complete = (request) => scripted(...TURNS[/^\w+/.exec(request.messages[1].content)[0]]).complete(request);
  const api = await launch({
    model: { complete, price: { input: 12, output: 60 } },
    tools: {
      lookup: { input: order, effect: "read", run: (input) => ({ ...input, item: "Kettle", total: 64 }) },
      refund: {
        input: REFUND_INPUT,
        approval: true,
        auditFields: ["order"],
        run: () => "Refunded.",
        compensate: () => "Taken back.",
      },
      ship: { input: order, run: () => Promise.reject(new Error("The carrier did not answer.")) },
    },
    agent: {
      tools: ["lookup", "refund", "ship", "ask_person", "update_plan", "update_facts"],
      delegates: ["researcher"],
      memory: true,
      budget: { steps: 4, usd: 0.05 },
      spend: { day: { usd: 5 } },
    },
    agents: { researcher: { instructions: "Find it out.", tools: ["lookup"] } },
    archive: { to: scratchFolder() },
    audit: { keep: "7y", disposeAfter: "10y" },
    triggers: { "morning-refunds": { agent: "agent", goal: "Refund yesterday's returns.", cron: "0 9 * * MON-FRI" } },
  });
  await remember(api, { kind: "PREFERENCE", key: "contact", text: "Prefers a call." });
  const [contact] = await remember(api, [
    { kind: "PREFERENCE", key: "contact", text: "Prefers email." },
    { kind: "FACT", text: "Lives in Leeds." },
  ]);
  await api.query('mutation { setCredential(name: "carrier", value: "the key") }');
  const done = (await refunded(api, { goal: "Refund order 1182: the kettle is broken.", subject: "customer-1" })).id;
  const forked = (await settled(api, await fork(api, done, { instructions: "Refund half.", tools: "SIMULATED" }))).id;
  const goals = [
    "Refund order 1182 for a cracked lid.",
    "Change the address of order 1190.",
    "Ship order 1207.",
    "Check every open order.",
    "Compare the carriers.",
    "Translate the returns policy.",
  ];
  const [waiting, asking, doubted, spent, delegated, paused] = await Promise.all(
    goals.map(async (goal) => (await settled(api, await api.start({ goal }))).id),
  );
  await api.until(delegated, "COMPLETED");
  const undone = (await refunded(api, { goal: "Refund order 1182 by mistake." })).id;
  await api.compensate(undone);
  await settled(api, await fork(api, done, { tools: "LIVE" }));
  await command(["eval", "--agent", "agent", "--instructions", "Refund half.", "--url", api.url, "--token", "admin"]);

  await startBulk(api, "RESUME", { waitingFor: "SIGNAL", subject: "customer-1" });

  const views = {
    tasks: "/tasks",
    task: `/tasks/${waiting}`,
    story: `/tasks/${done}`,
    child: `/tasks/${delegated}`,
    undone: `/tasks/${undone}`,
    waterfall: `/tasks/${done}?view=waterfall`,
    timeline: `/tasks/${done}?view=events`,
    request: `/tasks/${done}?at=3`,
    inbox: "/inbox",
    bulk: "/bulk",
    audit: "/audit",
    events: "/audit?of=events&text=kettle",
    why: `/calls/${done}.2.0`,
    compare: `/compare?a=${done}&b=${forked}`,
    evaluations: "/compare",
    memory: "/memory?subject=customer-1",
    history: `/memory/${contact.id}`,
    subject: "/subjects?name=customer-1",
    triggers: "/triggers",
    credentials: "/credentials",
    overview: "/overview",
    unknown: "/no/such/page",
  };
  return { api, views, done, waiting, asking, doubted, spent, delegated, paused, undone };
}

export async function visit(page, path) {
  await page.goto(path);
  await page.getByRole("heading", { level: 1 }).waitFor();
  await loaded(page);
}

export const loaded = (page) =>
  expect.poll(() => page.locator(".loading, [aria-busy=true], .event b:text-is('…')").count()).toBe(0);

/** Opens every folded step of a story, and those of its children. */
export async function unfold(page) {
  for (const folded = page.locator(".step:not([open]) > summary"); (await folded.count()) > 0; await loaded(page))
    await folded.first().click();
}

/** Presses a button, fills the dialog that it opens, and submits that. */
export async function inDialog(page, button, fields = {}, within = page) {
  const dialog = await openDialog(page, button, fields, within);
  await dialog.locator("[type=submit]").click();
  await dialog.waitFor({ state: "detached" });
}

export async function openDialog(page, button, fields = {}, within = page) {
  await within.getByRole("button", { name: button, exact: true }).first().click();
  const dialog = page.getByRole("dialog");
  for (const [label, text] of Object.entries(fields)) await dialog.getByLabel(label).fill(text);
  return dialog;
}

export const SCREENS = {
  light: { viewport: { width: 1280, height: 800 }, colorScheme: "light" },
  dark: { viewport: { width: 1280, height: 800 }, colorScheme: "dark" },
  phone: { viewport: { width: 390, height: 800 }, colorScheme: "light" },
};

const overflows = (page) => page.evaluate("document.documentElement.scrollWidth > innerWidth");

/** What axe finds, the alerts that show, and where the page is too wide, on each kind of screen. */
export async function faultsOnScreens(page, name, fullPage) {
  const faults = [];
  await page.evaluate("scrollTo(0, 0)");
  for (const [screen, { viewport, colorScheme }] of Object.entries(SCREENS)) {
    await page.setViewportSize(viewport);
    await page.emulateMedia({ colorScheme });
    faults.push(...(await axeFindings(page)), ...(await page.getByRole("alert").allInnerTexts()));
    if (await overflows(page)) faults.push(`${name} overflows: ${screen}`);
    const folder = process.env.TEST_SCREENSHOTS;
    if (folder) await page.screenshot({ path: join(folder, `${name}-${screen}.png`), fullPage });
  }
  for (const width of [700, 880, 1060]) {
    await page.setViewportSize({ width, height: 800 });
    if (await overflows(page)) faults.push(`${name} overflows at ${width} px`);
  }
  return faults;
}

/** Gives a function that opens a page of the console as one person, in a browser session of their own. */
export const signingIn = (browse) => async (api, token, path, options) => {
  const { page, trouble } = await browse(`${api.url}${path}#token=${token}`, options);
  onTestFinished(() => expect(trouble).toEqual([]));
  await page.getByRole("navigation").waitFor();
  await loaded(page);
  return page;
};

/** Handles the page's next request for that mutation. */
function intercept(page, mutation, handle) {
  let isDone = false;
  return page.route("**/graphql", (route) => {
    if (isDone || !route.request().postData().includes(`mutation ${mutation}(`)) return route.fallback();
    isDone = true;
    return handle(route);
  });
}

/** The server carries the mutation out, and its answer never arrives. */
export const loseReply = (page, mutation) =>
  intercept(page, mutation, (route) => route.fetch().then(() => route.abort()));

/** Keeps the mutation on its way to the server until the function that this gives is called. */
export async function holdBack(page, mutation) {
  const { open, opened } = gate();
  await intercept(page, mutation, (route) => opened.then(() => route.continue()));
  return open;
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const card = (page, text) => page.locator(".card").filter({ hasText: text });
export const tray = (page) => page.getByRole("region", { name: "Outcomes" });

/** Waits until the part of the page has that text. */
export const shows = (locator, text) =>
  expect.poll(() => locator.innerText().then((all) => all.replace(/\s+/g, " "))).toMatch(text);

export async function downloaded(page, name, within = page) {
  const [file] = await Promise.all([page.waitForEvent("download"), button(within, name).click()]);
  return { name: file.suggestedFilename(), text: readFileSync(await file.path(), "utf8") };
}
