import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { Example } from "../local.ts";

interface Item {
  title: string;
  url: string;
  summary: string;
}

export default {
  agent: "daily-brief",
  goal: "Brief the team on today's news about Postgres.",
  config: "perdure.config.ts",
  another: "Brief the team on today's news about TypeScript.",
  harmless: ["post_brief"],
  environment: (url, data) => ({
    BRIEF_FEED_URL: `${url}/feed.json`,
    BRIEF_WEBHOOK_URL: `${url}/webhook`,
    BRIEF_FOLDER: join(data, "briefs"),
  }),
  routes: {
    "/feed.json": async () => JSON.parse(await readFile(new URL("feed.json", import.meta.url), "utf8")),
    "/webhook": ({ text }, say) =>
      say(`\nThe local webhook received:\n${String(text).trim().replace(/^/gm, "  | ")}\n`),
  },
  script({ goal, results }) {
    const topic = /(\w+)\W*$/.exec(goal)?.[1] ?? "news";
    const failure = results.find((result) => result.startsWith("Error: "));
    if (failure) return { text: `The brief was not posted. ${failure}` };
    if (results[0] === undefined) return { calls: [["read_feed", { keyword: topic }]] };

    const items: Item[] = JSON.parse(results[0]);
    if (items.length === 0) return { text: `No item mentions ${topic}. Nothing was posted.` };
    const title = `Daily brief: ${topic}`;
    const markdown = `# ${title}\n\n${items.map((item) => `- [${item.title}](${item.url}): ${item.summary}\n`).join("")}`;
    if (results.length === 1) return { calls: [["save_brief", { markdown }]] };
    if (results.length === 2) return { calls: [["post_brief", { title, markdown }]] };
    return { text: `The brief on ${topic} was saved and posted. Items: ${items.length}.` };
  },
} satisfies Example;
