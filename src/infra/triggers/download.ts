import { readBytesUpTo } from "../http/body.ts";
import { connectionFailure } from "../http/exchange.ts";
import { fetchOnce, mayForwardCredentials, REDIRECTS_MAX, redirectOf } from "../http/fetch.ts";
import { type MediaType, mediaTypeOf } from "../http/media-type.ts";
import { addressesOf, entersPrivateNetwork } from "../http/networks.ts";

const DOWNLOAD_MAX_BYTES = 8 * 1024 * 1024;

/**
 * Gets a page wherever it has moved to. The headers go only to the origin that they were given for, or to its HTTPS
 * form. Errors name no more than an origin, since the rest of an address can be a secret.
 */
export async function download(
  first: URL,
  given: Record<string, string>,
  signal: AbortSignal,
): Promise<{ bytes: Buffer; type: MediaType }> {
  let [url, headers] = [first, given];
  for (let hops = 0; hops <= REDIRECTS_MAX; hops++) {
    if (url.username || url.password)
      throw new Error(`The address at ${url.origin} holds a user or password. Give those in "headers".`);
    const response = await fetchOnce(url, { headers, signal }).catch((error) => {
      throw connectionFailure(error, url.origin);
    });
    if (response.ok) {
      const { bytes, whole } = await readBytesUpTo(response, DOWNLOAD_MAX_BYTES);
      if (!whole) throw new Error(`The answer is longer than ${DOWNLOAD_MAX_BYTES} bytes.`);
      return { bytes, type: mediaTypeOf(response) };
    }
    await response.body?.cancel();
    const next = redirectOf(response, url);
    if (!next) throw new Error(`HTTP ${response.status}`);
    if (!mayForwardCredentials(url, next)) {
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
  const resolve = ({ hostname, origin }: URL) =>
    addressesOf(hostname).catch((error) => Promise.reject(connectionFailure(error, origin)));
  if (entersPrivateNetwork(await resolve(from), await resolve(to)))
    throw new Error(`${from.origin} redirects to ${to.origin}, which is in a private network.`);
}
