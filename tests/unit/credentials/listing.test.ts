import { expect, test } from "vitest";
import { recordListingFailure } from "../../../src/domain/credentials/listing.ts";
import { noticesOf } from "../../../src/domain/notifications/notices.ts";
import { releaseTask } from "../../../src/domain/task/claim.ts";
import { dueAt } from "../../../src/domain/task/policy.ts";
import { claimed, done, given } from "../../support/given.ts";

test("a listing that keeps failing is tried at most two minutes apart, and calls for a person after about 15", () => {
  const story = given();
  const [began, pauses] = [story.now, []];
  let notices = [];
  while (notices.length === 0 && pauses.length < 100) {
    story.and(claimed(), done(recordListingFailure("crm", "It is busy.")), done(releaseTask("a")));
    notices = noticesOf(story.events.at(-1), story.task, null);
    pauses.push(dueAt(story.task) - story.now);
    if (notices.length === 0) story.now = dueAt(story.task);
  }
  expect([pauses[0], Math.max(...pauses), Math.round((story.now - began) / 60_000)]).toEqual([1000, 120_000, 14]);
  expect(notices).toMatchObject([
    { topic: "attention", summary: "Task task of agent is waiting for the MCP server crm.", text: "It is busy." },
  ]);
});
