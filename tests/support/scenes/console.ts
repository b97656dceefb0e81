import { expect } from "vitest";
import { launch } from "../app.ts";
import { refunded } from "../audit.ts";
import { command } from "../command.ts";
import { fork, settled } from "../forks.ts";
import { remember } from "../memory.ts";
import { asks, repliesIn, scripted } from "../scripted-model.ts";

/** A server with something to show in every view. */
export async function busyServer() {
  const order = { type: "object" };
  const turns = {
    Refund: [
      asks(
        [
          "update_plan",
          {
            steps: [
              { id: "find", title: "Find the order", status: "running" },
              { id: "pay", title: "Refund it", after: ["find"] },
            ],
          },
        ],
        ["lookup", { order: "1182" }],
      ),
      ({ messages }) =>
        asks([
          "refund",
          {
            order: "1182",
            amount: messages[0].content.includes("half") ? 32 : 64,
            reason: "The kettle arrived with a cracked lid.",
          },
        ]),
      "Order 1182 has been refunded. The money should arrive within three days.",
    ],
    Change: [
      asks(["ask_person", { question: "The parcel has left. Send it back, or redirect it to the new address?" }]),
      "Redirected.",
    ],
    Ship: [asks(["ship", { order: "1207" }]), "Shipped."],
    Check: [(request) => asks(["lookup", { order: String(repliesIn(request)) }])],
  };
  const complete = (request) => scripted(...turns[/^\w+/.exec(request.messages[1].content)[0]]).complete(request);
  const api = await launch({
    model: { complete, price: { input: 12, output: 60 } },
    tools: {
      lookup: { input: order, effect: "read", run: (input) => ({ ...input, item: "Kettle", total: 64 }) },
      refund: { input: order, approval: true, auditFields: ["order"], run: () => "Refunded." },
      ship: { input: order, run: () => Promise.reject(new Error("The carrier did not answer.")) },
    },
    agent: {
      tools: ["lookup", "refund", "ship", "ask_person", "update_plan"],
      memory: true,
      budget: { steps: 4 },
      spend: { day: { usd: 5 } },
    },
    triggers: { "morning-refunds": { agent: "agent", goal: "Refund yesterday's returns.", cron: "0 9 * * MON-FRI" } },
  });
  await remember(api, { kind: "PREFERENCE", key: "contact", text: "Prefers a call." });
  await remember(api, [
    { kind: "PREFERENCE", key: "contact", text: "Prefers email." },
    { kind: "FACT", text: "Lives in Leeds." },
  ]);
  const done = (await refunded(api, { goal: "Refund order 1182: the kettle is broken.", subject: "customer-1" })).id;
  const forked = (await settled(api, await fork(api, done, { instructions: "Refund half.", tools: "SIMULATED" }))).id;
  const goals = [
    "Refund order 1182 for a cracked lid.",
    "Change the address of order 1190.",
    "Ship order 1207.",
    "Check every open order.",
  ];
  const [waiting, asking, doubted, spent] = await Promise.all(
    goals.map(async (goal) => (await settled(api, await api.start({ goal }))).id),
  );
  await command(["eval", "--agent", "agent", "--instructions", "Refund half.", "--url", api.url, "--token", "admin"]);

  const views = {
    tasks: "/tasks",
    task: `/tasks/${waiting}`,
    request: `/tasks/${done}?at=3`,
    inbox: "/inbox",
    audit: "/audit",
    events: "/audit?of=events&text=kettle",
    why: `/calls/${done}.2.0`,
    compare: `/compare?a=${done}&b=${forked}`,
    evaluations: "/compare",
    memory: "/memory?subject=customer-1",
    triggers: "/triggers",
    overview: "/overview",
  };
  return { api, views, done, waiting, asking, doubted, spent };
}

export async function visit(page, path) {
  await page.goto(path);
  await page.getByRole("heading", { level: 1 }).waitFor();
  await expect.poll(() => page.locator(".loading, .event b:text-is('…')").count()).toBe(0);
}

/** Presses a button, fills the dialog that it opens, and submits that. */
export async function inDialog(page, button, fields = {}, within = page) {
  await within.getByRole("button", { name: button, exact: true }).first().click();
  const dialog = page.getByRole("dialog");
  for (const [label, text] of Object.entries(fields)) await dialog.getByLabel(label).fill(text);
  await dialog.locator("[type=submit]").click();
  await dialog.waitFor({ state: "detached" });
}

export const SCREENS = {
  wide: { viewport: { width: 1280, height: 800 }, colorScheme: "light" },
  narrow: { viewport: { width: 390, height: 800 }, colorScheme: "dark" },
};
