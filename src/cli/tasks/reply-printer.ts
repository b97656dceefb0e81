import type { Client } from "../core/client.ts";
import { print, printable } from "../core/output.ts";
import type { EventRecord } from "../core/records.ts";

/** Prints replies as they are written. Deltas are a preview: the logged reply fills in whatever they missed. */
export class ReplyPrinter {
  private request = -1;
  private streamed = { revision: -1, text: "" };
  private shown = "";

  /** Listens until the signal aborts. Without deltas, replies still appear whole. */
  async listen(client: Client, id: string, signal: AbortSignal): Promise<void> {
    try {
      for await (const { tokenDeltas: delta } of client.deltas(id, signal)) {
        const before = this.streamed.text.slice(0, delta.offset);
        this.streamed = { revision: delta.revision, text: before + delta.text };
        this.flush();
      }
    } catch {
      // The stream of events reports a refusal.
    }
  }

  onEvent({ type, revision, content }: EventRecord): void {
    if (type === "ModelRequested") {
      this.end("");
      this.request = revision;
      this.flush();
    } else if (type === "ModelReplied" || type === "ModelFailed" || type === "TaskCancelled") {
      this.end(typeof content?.text === "string" ? content.text : "");
    }
  }

  private flush(): void {
    if (this.streamed.revision !== this.request || this.streamed.text.length < this.shown.length) return;
    process.stdout.write(printable(this.streamed.text.slice(this.shown.length)));
    this.shown = this.streamed.text;
  }

  private end(text: string): void {
    if (this.shown !== "" && text.trim() === "") print(" [withdrawn]");
    else if (text !== "") print(text.startsWith(this.shown) ? text.slice(this.shown.length) : `\n${text}`);
    this.request = -1;
    this.shown = "";
  }
}
