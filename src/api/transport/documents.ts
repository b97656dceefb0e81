import type { DocumentNode } from "graphql";
import { LRUCache } from "lru-cache";

/**
 * Caches parsed and validated queries. A client that writes ids into its queries never repeats one, and a document is
 * some 50 times the size of its text, so this cache is far smaller than Apollo's default.
 */
export function documentCache(): LRUCache<string, DocumentNode> {
  return new LRUCache({ maxSize: 100_000, sizeCalculation: ({ loc }) => loc?.source.body.length || 1 });
}
