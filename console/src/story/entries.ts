import { useQuery } from "../api/hooks.ts";
import { StoryDocument, type StoryQuery } from "../api/operations.ts";
import type { Paging } from "../components/paging.tsx";

export type Told = NonNullable<StoryQuery["task"]>;
export type Entry = Told["story"]["nodes"][number];

/** The first page of a story is its end, so the next page is an earlier one. */
export const STORY_PAGES: [string, string, string] = ["Latest", "Later", "Earlier"];

export const useStory = (id: string, at: number | undefined, { cursors }: Paging) =>
  useQuery(StoryDocument, { id, at, ...cursors }, { keep: true, fixed: at !== undefined });

const TONES: [RegExp, string][] = [
  [/Failed|Denied|Rejected|Cancelled|Expired/, "bad"],
  [/Doubted|Paused|WaitBegan|Interrupted|CapReached|Late|Drifted/, "warn"],
  [/Succeeded|Completed|Approved|Passed|Returned/, "good"],
  [/Replied|Received|TaskStarted|Forked/, "busy"],
];

export const toneOf = (type: string): string => TONES.find(([pattern]) => pattern.test(type))?.[1] ?? "";

/** From the first of an entry's spans to the last. It is undefined while one lasts. */
export function secondsOf({ spans }: Entry): number | undefined {
  if (spans.length === 0 || spans.some(({ until }) => until === null)) return undefined;
  const times = spans.flatMap(({ from, until }) => [from, until ?? from]).map(Date.parse);
  return (Math.max(...times) - Math.min(...times)) / 1000;
}
