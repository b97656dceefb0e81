import { lookup } from "node:dns/promises";
import { BlockList, isIPv6 } from "node:net";
import { connectionFailure } from "../http/exchange.ts";
import { fetchOnce, REDIRECTS_MAX, redirectOf, staysHome } from "../http/fetch.ts";

const DOWNLOAD_MAX_BYTES = 8 * 1024 * 1024;

const PRIVATE_NETWORKS = new BlockList();
for (const network of [
  ...["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"],
  ...["::/127", "fc00::/7", "fe80::/10"],
]) {
  const [address = "", prefix] = network.split("/");
  PRIVATE_NETWORKS.addSubnet(address, Number(prefix), isIPv6(address) ? "ipv6" : "ipv4");
}

/** A public site must not be able to turn a watcher on the network that the server is in. */
export function leadsInside(from: readonly string[], to: readonly string[]): boolean {
  const isPrivate = (address: string) => PRIVATE_NETWORKS.check(address, isIPv6(address) ? "ipv6" : "ipv4");
  return to.some(isPrivate) && !from.every(isPrivate);
}

/**
 * Gets a page wherever it has moved to. The headers go only to the origin that they were given for, or to its HTTPS
 * form. Errors name no more than an origin, since the rest of an address can be a secret.
 */
export async function download(
  first: URL,
  given: Record<string, string>,
  signal: AbortSignal,
): Promise<{ bytes: Buffer; type: string }> {
  let [url, headers] = [first, given];
  for (let hops = 0; hops <= REDIRECTS_MAX; hops++) {
    if (url.username || url.password)
      throw new Error(`The address at ${url.origin} holds a user or password. Give those in "headers".`);
    const response = await fetchOnce(url, { headers, signal }).catch((error) => {
      throw connectionFailure(error, url.origin);
    });
    if (response.ok) return { bytes: await bodyOf(response), type: response.headers.get("content-type") ?? "" };
    await response.body?.cancel();
    const next = redirectOf(response, url);
    if (!next) throw new Error(`HTTP ${response.status}`);
    if (!staysHome(url, next)) {
      await checkMove(url, next);
      headers = {};
    }
    url = next;
  }
  throw new Error(`There were more than ${REDIRECTS_MAX} redirects.`);
}

async function checkMove(from: URL, to: URL): Promise<void> {
  if (to.protocol !== "https:" && to.protocol !== "http:")
    throw new Error(`${from.origin} redirects to an address that is not HTTP.`);
  if (leadsInside(await addressesOf(from), await addressesOf(to)))
    throw new Error(`${from.origin} redirects to ${to.origin}, which is in a private network.`);
}

async function addressesOf({ hostname, origin }: URL): Promise<string[]> {
  const found = await lookup(hostname.replace(/^\[|]$/g, ""), { all: true }).catch((error) => {
    throw connectionFailure(error, origin);
  });
  return found.map(({ address }) => address);
}

async function bodyOf({ body }: Response): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > DOWNLOAD_MAX_BYTES) throw new Error(`The answer is longer than ${DOWNLOAD_MAX_BYTES} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
