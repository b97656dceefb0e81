import { z } from "zod";
import { sha256 } from "../core/digest.ts";

/** The tree of RFC 6962, on digests in hex. A leaf and a node begin with different bytes, so neither can pass for the other. */

export const leafOf = (text: string): string => sha256(`\0${text}`);
const nodeOf = (left: string, right: string): string => sha256(Buffer.from(`01${left}${right}`, "hex"));

/** A sibling on the way to the root, and the side that it is on. */
type ProofStep = [side: "left" | "right", digest: string];

export const proofPathSchema = z.array(z.tuple([z.enum(["left", "right"]), z.string()]));

const splitOf = (count: number) => 2 ** Math.ceil(Math.log2(count) - 1);

export function merkleRoot(leaves: readonly string[]): string {
  if (leaves.length <= 1) return leaves[0] ?? sha256("");
  const split = splitOf(leaves.length);
  return nodeOf(merkleRoot(leaves.slice(0, split)), merkleRoot(leaves.slice(split)));
}

export function merkleProof(leaves: readonly string[], index: number): ProofStep[] {
  if (leaves.length <= 1) return [];
  const split = splitOf(leaves.length);
  const [left, right] = [leaves.slice(0, split), leaves.slice(split)];
  return index < split
    ? [...merkleProof(left, index), ["right", merkleRoot(right)]]
    : [...merkleProof(right, index - split), ["left", merkleRoot(left)]];
}

export function rootFrom(leaf: string, proof: readonly ProofStep[]): string {
  return proof.reduce(
    (digest, [side, sibling]) => (side === "left" ? nodeOf(sibling, digest) : nodeOf(digest, sibling)),
    leaf,
  );
}
