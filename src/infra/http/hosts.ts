import type { ValuesOrRefs } from "../core/credential-refs.ts";

/** A host that may be reached, and the headers that go to it alone. */
export interface HostRule {
  matches(url: URL): boolean;
  headers: ValuesOrRefs;
  /** For a wildcard, the domain whose names it admits. */
  domain?: string;
}

const LOOPBACK = ["localhost", "127.0.0.1", "[::1]"];

/**
 * Reads `docs.example`, `*.example`, `host:8080` or `http://host`. Undefined when it is none of these.
 * Without a port it means the default one, and without a scheme, secrets go only over TLS or to this machine.
 */
export function hostRule(pattern: string, headers: ValuesOrRefs = {}): HostRule | undefined {
  const [, scheme, wildcard, rest] = /^(?:(https?):\/\/)?(\*\.)?([^/*@?#\s]+)\/?$/i.exec(pattern.trim()) ?? [];
  const urls = (scheme ? [scheme] : ["https", "http"]).flatMap(
    (each) => (rest && URL.parse(`${each}://${rest}`)) || [],
  );
  const isSafe = (url: URL) =>
    scheme || Object.keys(headers).length === 0 || url.protocol === "https:" || LOOPBACK.includes(url.hostname);
  const allowed = urls.filter(isSafe);
  if (allowed.length === 0) return undefined;
  const matches = (url: URL) =>
    allowed.some(
      ({ protocol, port, hostname }) =>
        url.protocol === protocol &&
        url.port === port &&
        (wildcard ? url.hostname.endsWith(`.${hostname}`) : url.hostname === hostname),
    );
  return { matches, headers, domain: wildcard && allowed[0]?.hostname };
}

export function originRule(origin: string, headers: ValuesOrRefs): HostRule {
  return { matches: (url) => url.origin === origin, headers };
}
