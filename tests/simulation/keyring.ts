import { newOwner } from "../../src/infra/postgres/owner-rows.ts";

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
