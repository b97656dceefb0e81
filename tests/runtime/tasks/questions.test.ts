import { expect, test } from "vitest";
import { refusal } from "../../support/api-client.ts";
import { launch } from "../../support/runtime.ts";
import { ask, askingOn } from "../../support/scenes/questions.ts";
import { asks } from "../../support/scripted-model.ts";

const asking = askingOn(launch);

test("questions that are open together can be answered in any order", async () => {
  const { api, id, open, answer, told } = await asking(asks(ask("Colour?"), ask("Size?")));
  await open();
  const [colour, size] = (await api.events(id)).filter(({ type }) => type === "WaitBegan");
  await api.pause(id);
  await answer(size.revision, "Large.");
  await expect(answer(size.revision, "Small.")).rejects.toMatchObject(refusal("CONFLICT"));
  expect(await api.fields(id, "questionRevision")).toEqual({ questionRevision: colour.revision });
  await api.send(id, "Red.");
  await api.resume(id);
  await api.until(id, "COMPLETED");
  expect(told()).toEqual(["Red.", "Large."]);
});
