import { expect, test } from "vitest";
import { command, serveHere } from "../../support/command.ts";
import { perdureExits } from "../../support/process.ts";
import { scratchStores } from "../../support/scratch.ts";
import { shopFolder } from "../../support/shop.ts";

test("the command line creates, lists, fires, pauses and deletes a trigger", async () => {
  const cwd = shopFolder();
  const { api } = await serveHere(cwd, await scratchStores());
  const options = { cwd, env: { PERDURE_URL: api.url, PERDURE_TOKEN: "admin" } };
  const cli = (...args) => command(args, options);
  const created = await cli(
    "trigger",
    "create",
    "brief",
    "chat",
    "Brief",
    "us",
    "--cron",
    "0 9 * * mon",
    "--time-zone",
    "Asia/Shanghai",
  );
  expect(created.stdout).toMatch(/Next +\S+T01:00:00/);
  expect(await cli("trigger", "create", "bad", "chat", "Go", "--every", "often")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('not "often"'),
  });
  // The server waits only a second for the run to start. The same key asks again about the same delivery.
  const fire = async () => (await cli("trigger", "fire", "brief", "--idempotency-key", "once")).stdout.trim();
  await expect.poll(fire).toMatch(/^[\w-]+$/);
  const task = await fire();
  await cli("trigger", "pause", "brief");
  const outputs = await Promise.all(
    [["triggers"], ["trigger", "show", "brief"], ["spend"], ["follow-ups"], ["notifications"]].map((args) =>
      cli(...args),
    ),
  );
  expect(outputs.map(({ stdout }) => stdout)).toEqual([
    expect.stringMatching(/brief +chat +0 9 \* \* mon \(Asia\/Shanghai\) +paused/),
    expect.stringMatching(new RegExp(`DeliveryRouted +gathered +${task}`)),
    "No spend cap is set.\n",
    "No follow-ups.\n",
    "No notifications.\n",
  ]);
  expect((await perdureExits(["trigger", "delete", "brief"], options)).stdout).toBe("brief: deleted\n");
});
