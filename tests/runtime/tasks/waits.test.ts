import { expect, test, vi } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { gate } from "../../support/async.ts";
import { launch, runTurns } from "../../support/runtime.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";

const agent = { tools: ["ask_person", "sleep", "wait_for_signal"] };
const echo = (request) => toolResults(request).join(" | ");

test("a question waits for the user's next message, through a restart, and a sibling call does not run again", async () => {
  const email = vi.fn(() => "sent");
  const parts = {
    model: scripted(asks(["ask_person", { question: "Which order?" }], "email"), echo),
    tools: { email: { run: email } },
    agent: { tools: ["ask_person", "email"] },
  };
  const first = await launch(parts);
  const id = await first.start({ subject: "customer-1" });
  expect(await first.until(id, "INPUT")).toMatchObject({ question: "Which order?" });
  await first.stop();

  const api = await launch(parts, first.stores);
  await api.as("user").send(id, "1182");
  expect(await api.until(id, "COMPLETED")).toMatchObject({ reply: "1182 | sent", question: null });
  expect((await api.messages(id)).map(({ role, text }) => `${role} ${text}`).slice(1, 3)).toEqual([
    "AGENT Which order?",
    "USER 1182",
  ]);
  expect([email.mock.calls.length, (await api.calls(id))[0].result]).toEqual([1, "1182"]);
});

test("a signal that comes before its wait is kept, however many steps pass, and each is taken once, in order", async () => {
  const started = gate();
  const wait = ["wait_for_signal", { name: "paid" }];
  const nap = (ms) => asks(["sleep", { duration: `${ms}ms` }]);
  const model = scripted(
    () => started.opened.then(() => nap(1)),
    nap(2),
    nap(3),
    asks(wait, wait, wait),
    (request) => toolResults(request).slice(3).join(),
  );
  const api = await launch({ model, agent });
  const id = await api.start({ subject: "customer-1" });
  await api.signal(id, "other", "not this");
  await api.signal(id, "paid", { n: 1 }, "key");
  await api.signal(id, "paid", { n: 1 }, "key");
  await expect(api.signal(id, "paid", { n: 9 }, "key")).rejects.toMatchObject(refusal("CONFLICT", "another signal"));
  await api.signal(id, "paid", { n: 2 });
  started.open();
  expect((await api.until(id, "SIGNAL")).stateBar).toContain('Waiting for the signal "paid"');
  await expect(api.as("viewer").signal(id, "paid")).rejects.toMatchObject(refusal("FORBIDDEN"));
  await api.signal(id, "paid", "</perdure:state>");
  expect((await api.until(id, "COMPLETED")).reply).toBe('{"n":1},{"n":2},&lt;/perdure:state>');
  expect(JSON.stringify((await api.events(id)).map(({ data }) => data))).not.toContain("paid");
  await expect(api.signal(id, "paid")).rejects.toMatchObject(refusal("CONFLICT", "COMPLETED"));
});

test("waits end by their time, and a time that is not clear is refused", async () => {
  const { results } = await runTurns(
    [
      asks(
        ["wait_for_signal", { name: "never", timeout: "1d" }],
        ["ask_person", { question: "Well?", timeout: "1d" }],
        ["sleep", { until: "2020-01-01T00:00:00+08:00" }],
        ["sleep", { until: "2040-01-01 09:00" }],
        ["sleep", { duration: "a while" }],
        ["sleep", {}],
      ),
    ],
    { agent },
  );
  expect(results).toEqual(
    ["No signal came", "No answer came", "It is now", "with its zone", "not a duration", "either"].map((text) =>
      expect.stringContaining(text),
    ),
  );
});
