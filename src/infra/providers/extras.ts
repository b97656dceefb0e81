import { isJsonObject, type Json, type JsonObject, nestsDeeperThan } from "../../domain/core/json.ts";
import { ModelError } from "../../runtime/agent/deployment.ts";
import { listIn, textIn } from "./fields.ts";

const TEXT_FIELDS = ["reasoning_content", "reasoning"];
const OTHER_FIELDS = ["reasoning_details", "extra_content", "thought_signature"];
/** The fields of a block of `reasoning_details` that are streamed in pieces. Encrypted blocks come whole. */
const STREAMED_FIELDS = ["text", "summary"];
const DEPTH_MAX = 16;

/** Collects the fields of a provider's own, on a message or on a call, that it needs back in later requests. */
export class Extras {
  private readonly fields: JsonObject = {};
  private readonly blocksByIndex = new Map<Json | undefined, JsonObject>();

  add(piece: JsonObject, streamed: boolean): void {
    for (const field of TEXT_FIELDS) {
      if (typeof piece[field] === "string") this.fields[field] = textIn(this.fields[field]) + piece[field];
    }
    for (const field of OTHER_FIELDS) {
      const value = piece[field];
      if (!value) continue;
      if (nestsDeeperThan(value, DEPTH_MAX)) {
        throw new ModelError("transient", `The reply's ${field} is nested more than ${DEPTH_MAX} deep.`);
      }
      const list = listIn(this.fields[field]);
      for (const item of listIn(value)) if (!(streamed && this.joinBlock(item))) list.push(item);
      this.fields[field] = Array.isArray(value) ? list : value;
    }
  }

  get hasReasoning(): boolean {
    return TEXT_FIELDS.some((field) => this.fields[field]);
  }

  /** Returns the fields to spread into a reply or a call. */
  build(): { extra?: JsonObject } {
    return Object.keys(this.fields).length > 0 ? { extra: this.fields } : {};
  }

  /** A signature covers the whole text of its block, so the fragments must go back as one. False if this begins a block. */
  private joinBlock(fragment: Json): boolean {
    if (!isJsonObject(fragment)) return false;
    const block = this.blocksByIndex.get(fragment.index);
    if (!block || !continues(block, fragment)) {
      this.blocksByIndex.set(fragment.index, fragment);
      return false;
    }
    for (const [key, value] of Object.entries(fragment)) {
      if (STREAMED_FIELDS.includes(key) && typeof value === "string") block[key] = textIn(block[key]) + value;
      else block[key] ||= value;
    }
    return true;
  }
}

function continues(block: JsonObject, fragment: JsonObject): boolean {
  const differs = (key: string) => block[key] && fragment[key] && block[key] !== fragment[key];
  if (["type", "id", "signature"].some(differs) || block.data || fragment.data) return false;
  // A signature closes its block, and some gateways give every block the index 0.
  return !block.signature || block.signature === fragment.signature || !STREAMED_FIELDS.some((key) => fragment[key]);
}
