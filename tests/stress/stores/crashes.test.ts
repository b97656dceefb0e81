import { expect, test } from "vitest";
import { serveHere } from "../../support/command.ts";
import { connectedBy } from "../../support/pgbouncer.ts";
import { holdsAppend, loseAnswer } from "../../support/proxy.ts";
import { finish } from "../../support/recovery.ts";
import { LOG_IS_IN_CLEAR, proxiedStores, scratchStores } from "../../support/scratch.ts";
import { serveShop, shopFolder } from "../../support/shop.ts";

const APPENDS = [
  ["TaskStarted", 1],
  ["ModelReplied", 1],
  ["ToolCallSucceeded", 1],
  ["ModelReplied", 3],
  ["ToolCallSucceeded", 3],
  ["ModelRequested", 1],
  ["TaskCompleted", 1],
];

test.runIf(LOG_IS_IN_CLEAR)(
  "killed just before and just after each append of a task, the server loses and repeats nothing",
  { timeout: 240_000 },
  async () => {
    const folder = shopFolder();
    const { stores, proxy } = await proxiedStores((await connectedBy("direct", await scratchStores())).stores);
    let killsLeft = APPENDS.length * 2;
    const restart = () => (killsLeft-- > 0 ? serveShop(folder, stores) : serveHere(folder, stores));
    let server = await restart();
    const doubts = [];
    for (const [type, nth] of APPENDS) {
      for (const moment of ["before", "after"]) {
        const where = `${moment} ${type} ${nth}`;
        const kill = () => server.child.kill("SIGKILL");
        let count = 0;
        proxy.onRequest = (bytes, link) => {
          if (!holdsAppend(bytes, type) || ++count !== nth) return true;
          if (moment === "after") loseAnswer(link, kill);
          else kill();
          link.silent = moment === "before";
          return moment === "after";
        };
        const start = () => server.api.start({ idempotencyKey: where });
        await start().catch(() => {});
        expect(await server.exited, where).toBe("SIGKILL");
        proxy.onRequest = undefined;
        server = await restart();
        doubts.push(...(await finish(server, folder, await start(), where)));
      }
    }
    expect(doubts).toEqual(["after ModelReplied 3", "before ToolCallSucceeded 3"]);
    expect((await server.api.query("{ tasks { totalCount } }")).tasks.totalCount).toBe(APPENDS.length * 2);
  },
);
