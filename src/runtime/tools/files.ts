import type { Scrub } from "../../domain/redaction/redaction.ts";
import type { Attachment } from "../../domain/task/attachments.ts";

/** A config may have loaded its own copy of this module, so files are known by a registered symbol and not by a class. */
const FILE = Symbol.for("perdure.file");
const FILES = Symbol.for("perdure.files");

export interface NewFile {
  bytes: Uint8Array;
  /** Its media type, such as `image/png`. Default: the one that its name implies. */
  type?: string | undefined;
  name?: string | undefined;
}

/** What `file` gives. A tool returns it alone, or anywhere inside its result. */
export interface ToolFile {
  toJSON(): { attachedFile: string };
}

/** Wraps bytes for a tool to return. They are stored once, and the model is shown them beside the result. */
export function file(bytes: Uint8Array | ArrayBuffer | string, about: Omit<NewFile, "bytes"> = {}): ToolFile {
  const given = typeof bytes === "string" ? Buffer.from(bytes) : bytes;
  if (!ArrayBuffer.isView(given) && !(given instanceof ArrayBuffer))
    throw new TypeError("file() takes a Buffer, a Uint8Array, an ArrayBuffer or a string.");
  const view = ArrayBuffer.isView(given)
    ? new Uint8Array(given.buffer, given.byteOffset, given.byteLength)
    : new Uint8Array(given);
  return marked({ type: about.type, name: about.name, bytes: view });
}

/** For a built-in tool that gives a file which the task has already. */
export const storedFile = (attachment: Attachment): ToolFile => marked(attachment);

function marked(content: NewFile | Attachment): ToolFile {
  const toolFile = {
    [FILE]: content,
    toJSON: () => ({ attachedFile: String(content.name ?? content.type ?? "file") }),
  };
  return toolFile;
}

/** A result that is a text, with files beside it. */
export function textWithFiles(text: string, files: ToolFile[]): unknown {
  return files.length === 0 ? text : { [FILES]: files, text };
}

/** A tool's result as text, and the files in it. The result is searched only if its text shows that it has one. */
export function splitResult(result: unknown): { text: string; isJson: boolean; files: (NewFile | Attachment)[] } {
  if (typeof result === "string") return { text: result, isJson: false, files: [] };
  const { [FILES]: beside, text: said } = Object(result);
  const text = JSON.stringify(beside ?? result) ?? "null";
  const files = new Set<NewFile | Attachment>();
  if (text.includes('{"attachedFile":')) {
    JSON.stringify(beside ?? result, function collect(key, value) {
      if (this[key]?.[FILE]) files.add(this[key][FILE]);
      return value;
    });
  }
  return { text: beside ? said : text, isJson: !beside, files: [...files] };
}

/** Hides secrets in a new file. Latin-1 maps any byte to a character and back, so the rest of a binary file stays as it is. */
export function scrubFile(found: NewFile | Attachment, scrub: Scrub): NewFile | Attachment {
  if ("sha256" in found) return found;
  const given = Buffer.from(found.bytes);
  const encoding = given.equals(Buffer.from(given.toString())) ? "utf8" : "latin1";
  const bytes = Buffer.from(scrub(given.toString(encoding)), encoding);
  return { ...found, bytes, name: found.name && scrub(found.name) };
}
