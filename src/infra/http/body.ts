/** Reads a response's body. Once it is past the limit, this stops reading and closes the connection. */
export async function readBytesUpTo(response: Response, maxBytes: number): Promise<{ bytes: Buffer; whole: boolean }> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of response.body ?? []) {
    chunks.push(chunk);
    length += chunk.length;
    if (length > maxBytes) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(length, maxBytes)), whole: length <= maxBytes };
}

export async function readUpTo(response: Response, maxBytes: number): Promise<{ text: string; whole: boolean }> {
  const { bytes, whole } = await readBytesUpTo(response, maxBytes);
  return { text: new TextDecoder().decode(bytes), whole };
}
