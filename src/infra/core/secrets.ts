const SECRET_NAME = /auth|key|token|secret|pass|cookie|signature|credential/i;
/** Ordinary words that have one of those inside them. */
const HARMLESS_WORD = /(?<![a-z])(authors?|keywords?|keyboard|keyspace|passengers?|tokenizers?)(?![a-z])/gi;

const soundsSecret = (name: string) => SECRET_NAME.test(name.replace(HARMLESS_WORD, ""));

/**
 * Picks the values whose names suggest a secret. It suits variables and query parameters, which are mostly harmless.
 */
export function secretsAmong(entries: Iterable<[string, string]>): string[] {
  return [...entries].filter(([name]) => soundsSecret(name)).map(([, value]) => value);
}

const STANDARD_HEADER = /^(accept.*|content-.*|user-agent|cache-control)$/i;
/** Matches the names of headers that describe a request or its sender, and authenticate nothing. */
const DESCRIPTIVE_HEADER = new RegExp(
  `(^|[-_])(${[
    "version|revision|beta|features?|format|prefer|mode|encoding|type",
    "language|lang|locale|region|country|currency|time-?zone|date",
    "environment|env|stage|referer|origin|host|title|source|channel|platform|requested-with",
    "tenant|org|organi[sz]ation|project|workspace|team|account|shop|store|app|application|client|service|user|model",
  ].join("|")})([-_](id|name))?$`,
  "i",
);
/** What a credential looks like under any name: a scheme, a long run that is no word, a password, or a query. */
const CREDENTIAL = /^(bearer|basic|token) |(?=[a-z]{0,15}\d)[a-z\d]{16}|[a-z]{24}|:[^/\d]|:\/\/[^/]*@|\?.*=/i;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;
const DATE_OR_VERSION = /^(\d{4}-\d\d-\d\d|v?\d{1,4}(\.\d{1,4}){1,3})([-.](preview|beta|alpha))?$/i;

/** A service may give its key any name, so a header is a secret unless its name or its value shows that it is none. */
export function secretHeaders(headers: Record<string, string>): string[] {
  const isPublic = (name: string, value: string) =>
    !soundsSecret(name) &&
    (STANDARD_HEADER.test(name) ||
      DATE_OR_VERSION.test(value) ||
      (DESCRIPTIVE_HEADER.test(name) && !CREDENTIAL.test(value) && (!UUID.test(value) || /id$/i.test(name))));
  return Object.entries(headers).flatMap(([name, value]) => (isPublic(name, value) ? [] : [value]));
}
