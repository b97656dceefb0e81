import { createHash } from "node:crypto";

/**
 * A rotation of vectors that a secret picks. It keeps every angle, so the nearest stay the nearest and pgvector can
 * still index them. Without the secret, a stored vector cannot be compared with the embedding of a guess.
 */
export function rotation(secret: Buffer, dimensions: number): (vector: readonly number[]) => number[] {
  // Each round rotates random pairs of axes. After this many, every coordinate depends on all the others.
  const rounds = 2 * Math.ceil(Math.log2(dimensions + 1));
  const bytes = createHash("shake256", { outputLength: 8 * rounds * dimensions })
    .update(secret)
    .digest();
  let used = 0;
  const random = () => bytes.readUInt32BE(4 * used++) / 2 ** 32;
  const rotations = Array.from({ length: rounds }).flatMap(() => {
    const axes = Array.from({ length: dimensions }, (_each, axis) => ({ axis, rank: random() }))
      .sort((a, b) => a.rank - b.rank)
      .map(({ axis }) => axis);
    return Array.from({ length: Math.floor(dimensions / 2) }, (_each, pair) => {
      const angle = 2 * Math.PI * random();
      return { a: axes[2 * pair] ?? 0, b: axes[2 * pair + 1] ?? 0, cos: Math.cos(angle), sin: Math.sin(angle) };
    });
  });
  return (vector) => {
    const rotated = [...vector];
    for (const { a, b, cos, sin } of rotations) {
      const [x, y] = [rotated[a] ?? 0, rotated[b] ?? 0];
      rotated[a] = cos * x - sin * y;
      rotated[b] = sin * x + cos * y;
    }
    return rotated;
  };
}
