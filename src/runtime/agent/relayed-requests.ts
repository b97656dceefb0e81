import { LRUCache } from "lru-cache";
import { expandRelayed, quotedBy, type RelayedPrompt, type RelayedSplice } from "../../domain/agent/request/relayed.ts";
import { CorruptLogError } from "../../domain/log/envelope.ts";
import type { TaskEvent } from "../../domain/task/events.ts";
import type { Log } from "../log/log.ts";
import type { LoggedTaskEvent } from "../task/folding.ts";

const KEPT_BYTES = 128 * 1024 * 1024;

const newPrompts = () =>
  new LRUCache<string, RelayedPrompt>({ max: 2000, maxSize: KEPT_BYTES, sizeCalculation: ({ bytes }) => bytes });

export function relayedSpliceIn(event: TaskEvent | undefined): RelayedSplice | undefined {
  const splice = event?.type === "ModelRequested" ? event.content?.splice : undefined;
  return splice && "items" in splice ? splice : undefined;
}

/** Rebuilds relayed requests, each of which builds on an earlier one of its task. */
export class RelayedRequests {
  /** By task and digest, so that an entry cannot go stale. */
  private readonly prompts: ReturnType<typeof newPrompts>;

  constructor(
    private readonly log: Log,
    private readonly taskId: string,
  ) {
    this.prompts = log.shared.cache(newPrompts);
  }

  remember(prompt: RelayedPrompt): void {
    this.prompts.set(`${this.taskId} ${prompt.digest}`, prompt);
  }

  /** Undefined if the event at that revision is no relayed request, or has been erased. */
  async at(revision: number): Promise<RelayedPrompt | undefined> {
    const missing: { event: LoggedTaskEvent; splice: RelayedSplice; digest: string }[] = [];
    let prompt: RelayedPrompt | undefined;
    for (let next: number | null = revision; next !== null && !prompt; ) {
      const stored = await this.log.ofTask(this.taskId, next);
      const event = stored && (await this.log.openTaskEvent(stored));
      const splice = relayedSpliceIn(event);
      if (!splice || event?.type !== "ModelRequested" || !event.content) return undefined;
      prompt = this.prompts.get(`${this.taskId} ${event.content.digest}`);
      if (!prompt) missing.push({ event, splice, digest: event.content.digest });
      next = splice.after;
    }
    for (const { event, splice, digest } of missing.reverse()) {
      const quoted = await Promise.all(quotedBy(splice).map((each) => this.log.readTaskEvent(this.taskId, each)));
      prompt = expandRelayed(prompt, splice, (source) => quoted.find((each) => each.revision === source)?.content);
      if (prompt.digest !== digest) throw new CorruptLogError(event, "the request does not match its digest");
    }
    if (prompt) this.remember(prompt);
    return prompt;
  }
}
