import type { Reply } from "../../domain/agent/events.ts";
import { CALLS_MAX } from "../../domain/agent/events.ts";
import { asObject, isJsonObject, type Json, type JsonObject } from "../../domain/core/json.ts";
import { ModelError } from "../../runtime/agent/deployment.ts";
import { Extras } from "./extras.ts";
import { textIn } from "./fields.ts";

export const tooManyCalls = (): ModelError =>
  new ModelError("transient", `The reply asks for more tool calls than the limit of ${CALLS_MAX}.`);

interface Piece {
  id: string;
  name: string;
  text: string;
  indexed: boolean;
}

/** Builds a reply's tool calls from a whole message, or from the pieces of a stream. */
export class CallsBuilder {
  private readonly calls: PartialCall[] = [];
  private readonly callsByIndex = new Map<Json | undefined, PartialCall>();

  add(fields: JsonObject, streamed: boolean): void {
    const { name, arguments: args } = asObject(fields.function);
    const text = isJsonObject(args) ? JSON.stringify(args) : textIn(args);
    const piece = { id: textIn(fields.id), name: textIn(name), text, indexed: typeof fields.index === "number" };
    let call = streamed ? this.callsByIndex.get(fields.index) : undefined;
    if (!call || call.endsBefore(piece)) {
      if (this.calls.length === CALLS_MAX) throw tooManyCalls();
      call = new PartialCall(piece.name || (call?.name ?? ""));
      this.calls.push(call);
      this.callsByIndex.set(fields.index, call);
    }
    call.add(piece);
    call.extras.add(fields, streamed);
  }

  build(): Reply["calls"] {
    return this.calls.map(({ name, text, id, extras }) => ({
      name,
      arguments: text,
      providerId: id,
      ...extras.build(),
    }));
  }
}

class PartialCall {
  id = "";
  text = "";
  readonly extras = new Extras();
  private readonly nesting = { depth: 0, inString: false, escaped: false, closed: false };
  private namedAgain = false;

  constructor(public name: string) {}

  /**
   * Streams tell calls apart by `index`. Some leave it out or always send 0, perhaps with no ids, while others repeat
   * the name in every piece of one call. So the same name begins another call only once the arguments have closed.
   */
  endsBefore({ id, name, text, indexed }: Piece): boolean {
    const { closed } = this.nesting;
    if (this.name && name) {
      if (!indexed || (id && id !== this.id)) return true;
      if (name !== this.name && (closed || this.text === "")) return true;
    }
    return closed && (this.namedAgain || (name !== "" && id === "")) && text.trimStart().startsWith("{");
  }

  add({ id, name, text }: Piece): void {
    this.namedAgain ||= this.nesting.closed && name !== "" && id === "";
    this.id ||= id;
    this.name ||= name;
    this.text += text;
    this.follow(text);
  }

  /** Parsing the arguments anew after each piece would take quadratic time. */
  private follow(text: string): void {
    const { nesting } = this;
    for (const char of text) {
      if (nesting.escaped) nesting.escaped = false;
      else if (char === '"') nesting.inString = !nesting.inString;
      else if (nesting.inString) nesting.escaped = char === "\\";
      else if (char === "{" || char === "}") {
        nesting.depth += char === "{" ? 1 : -1;
        nesting.closed = nesting.depth === 0;
      }
    }
  }
}
