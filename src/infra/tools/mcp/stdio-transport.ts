import { StdioClientTransport, type StdioServerParameters } from "@modelcontextprotocol/sdk/client/stdio.js";
import { deserializeMessage, type ReadBuffer } from "@modelcontextprotocol/sdk/shared/stdio.js";
import type { JSONRPCMessage } from "@modelcontextprotocol/sdk/types.js";
import { ANSWER_MAX_BYTES, safeToParse, TOO_LONG } from "./messages.ts";

/** The SDK's transport has no option that sees a line before it is parsed, so its buffer is replaced. */
export function stdioTransport(program: StdioServerParameters): StdioClientTransport {
  const transport = new StdioClientTransport({ ...program, stderr: "pipe" });
  Reflect.set(transport, "_readBuffer", new LineBuffer());
  return transport;
}

class LineBuffer implements Pick<ReadBuffer, "append" | "readMessage" | "clear"> {
  private lines: string[] = [];
  private begun: Buffer[] = [];
  private bytes = 0;

  append(chunk: Buffer): void {
    let rest = chunk;
    for (let end = rest.indexOf("\n"); end >= 0; end = rest.indexOf("\n")) {
      this.lines.push(Buffer.concat([...this.begun, rest.subarray(0, end)]).toString());
      [this.begun, this.bytes, rest] = [[], 0, rest.subarray(end + 1)];
    }
    this.begun.push(rest);
    this.bytes += rest.length;
    if (this.bytes <= ANSWER_MAX_BYTES) return;
    this.clear();
    throw new Error(`The answer was lost: ${TOO_LONG}.`);
  }

  readMessage(): JSONRPCMessage | null {
    const line = this.lines.shift();
    return line === undefined ? null : deserializeMessage(safeToParse(line));
  }

  clear(): void {
    [this.lines, this.begun, this.bytes] = [[], [], 0];
  }
}
