const SECRET_MIN_CHARS = 8;

/** Gives the function that hides these values, in the forms in which a server may echo them. Short ones are not secrets. */
export function scrubber(values: readonly string[]): (text: string) => string {
  const forms = values
    .flatMap((value) => [value, value.replace(/^\w+ +/, "")])
    .filter((secret) => secret.length >= SECRET_MIN_CHARS)
    .flatMap((secret) => [
      secret,
      encodeURIComponent(secret.toWellFormed()),
      JSON.stringify(secret).slice(1, -1),
      secret.replaceAll("/", "\\/"),
    ]);
  const secrets = [...new Set(forms)];
  return (text) => secrets.reduce((scrubbed, secret) => scrubbed.replaceAll(secret, "[secret]"), text);
}

const SECRET_NAME = /auth|key|token|secret|pass|cookie|signature|credential/i;

/** For values that are mostly harmless, as variables and query parameters are: those whose names say otherwise. */
export function secretsAmong(entries: Iterable<[string, string]>): string[] {
  return [...entries].filter(([name]) => SECRET_NAME.test(name)).map(([, value]) => value);
}

const PUBLIC_HEADERS = /^(accept.*|content-.*|user-agent|cache-control)$/i;

export function secretHeaders(headers: Record<string, string>): string[] {
  return Object.entries(headers).flatMap(([name, value]) => (PUBLIC_HEADERS.test(name) ? [] : [value]));
}
