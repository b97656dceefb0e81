import { parse } from "content-type";

const BINARY = /^(image|audio|video|font)\/(?!svg)|^application\/(pdf|zip|gzip)/;

/** What a response's `Content-Type` says of its body. Of a header that was sent twice, the first counts. */
export function mediaTypeOf({ headers }: Response) {
  const header = headers.get("content-type") ?? "";
  const { type, parameters } = parse(header, { comma: true });
  return { header, charset: parameters.charset, isJson: /\bjson\b/.test(type), isBinary: BINARY.test(type) };
}

export type MediaType = ReturnType<typeof mediaTypeOf>;
