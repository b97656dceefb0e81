import { decodeHeader } from "../../../src/domain/log/envelope.ts";
import { newOwner } from "../../../src/infra/stores/postgres/owner-rows.ts";
import { plainOf } from "../../../src/runtime/log/codec.ts";

const owners = new Map();

function create() {
  const owner = newOwner(null);
  owners.set(owner.ref, owner);
  return owner;
}

/** A double of the keyring, which all simulated processes share. It is never away. */
export const keyring = {
  deployment: create(),
  createOwner: async () => create(),
  byRef: async (ref) => owners.get(ref),
};

/** An event's content as it is before it is encrypted. */
export function plainText(stored) {
  const header = decodeHeader(stored);
  return header.contentDigest === null ? "" : String(plainOf(header, stored, owners.get(header.keyId).key));
}
