import type { DocumentNode } from "graphql";
import { LRUCache } from "lru-cache";

/**
 * Queries that have been parsed and validated. A client that writes ids into its queries never sends one twice, and a
 * document is some 50 times the size of its text, so the bound is far below Apollo's own.
 */
export function documentCache(): LRUCache<string, DocumentNode> {
  return new LRUCache({ maxSize: 100_000, sizeCalculation: ({ loc }) => loc?.source.body.length || 1 });
}
