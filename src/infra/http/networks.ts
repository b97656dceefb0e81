import dns from "node:dns/promises";
import { BlockList, isIPv6 } from "node:net";

const PRIVATE_NETWORKS = new BlockList();
for (const network of [
  ...["0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"],
  ...["::/127", "fc00::/7", "fe80::/10"],
]) {
  const [address = "", prefix] = network.split("/");
  PRIVATE_NETWORKS.addSubnet(address, Number(prefix), isIPv6(address) ? "ipv6" : "ipv4");
}

/** Nobody can register a name under these domains, so only the network's owner decides what they resolve to. */
const PRIVATE_DOMAIN = /(^|\.)(internal|local|localhost|home\.arpa|corp|home|lan|test)$/;

const isPrivate = (address: string) => PRIVATE_NETWORKS.check(address, isIPv6(address) ? "ipv6" : "ipv4");

/** Whether a redirect leads from a public address to a private one, which a public site must not be able to cause. */
export function entersPrivateNetwork(from: readonly string[], to: readonly string[]): boolean {
  return to.some(isPrivate) && !from.every(isPrivate);
}

export async function addressesOf(hostname: string): Promise<string[]> {
  const found = await dns.lookup(hostname.replace(/^\[|]$/g, ""), { all: true });
  return found.map(({ address }) => address);
}

/** Whether a name under a public domain resolves to a private address. One that does not resolve here is left to the proxy, or to fail. */
export async function leavesPublicDomain(hostname: string, domain: string): Promise<boolean> {
  const resolve = (name: string) => addressesOf(name).catch((): string[] => []);
  if (PRIVATE_DOMAIN.test(domain) || !(await resolve(hostname)).some(isPrivate)) return false;
  const own = await resolve(domain);
  return own.length === 0 || !own.every(isPrivate);
}
