import { describe } from "vitest";
import { eventStoreContract } from "../../contract/stores/contract.ts";
import { MemoryStore } from "../../support/in-memory.ts";

describe("the contract", () =>
  eventStoreContract(
    () => new MemoryStore(),
    (store) => ({ store, stores: store }),
  ));
