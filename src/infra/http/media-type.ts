import { parse } from "content-type";
import { getEncoding } from "encoding-sniffer";

const BINARY = /^(image|audio|video|font)\/(?!svg)|^application\/(pdf|zip|gzip)/;

/** The web's standard maps some labels, such as ISO-2022-KR, to these, which give no readable text. */
const UNREADABLE = ["replacement", "x-user-defined"];

/** What a response's `Content-Type` says of its body. Of a header that was sent twice, the first counts. */
export function mediaTypeOf({ headers }: Response) {
  const header = headers.get("content-type") ?? "";
  const { type, parameters } = parse(header, { comma: true });
  const encoding = getEncoding(new Uint8Array(), { transportLayerEncodingLabel: parameters.charset });
  const charset = UNREADABLE.includes(encoding) ? undefined : parameters.charset;
  return { header, charset, isJson: /\bjson\b/.test(type), isBinary: BINARY.test(type) };
}

export type MediaType = ReturnType<typeof mediaTypeOf>;
