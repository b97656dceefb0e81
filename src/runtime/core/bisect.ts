/**
 * The last of 0, 1, 2, … for which `holds`, or -1. It must hold up to some number and for none after it. The number of
 * questions grows with the logarithm of the answer.
 */
export async function lastWhere(holds: (number: number) => Promise<boolean>): Promise<number> {
  let last = -1;
  for (let stride = 1, growing = true; stride >= 1; stride = growing ? stride * 2 : stride / 2) {
    if (await holds(last + stride)) last += stride;
    else growing = false;
  }
  return last;
}
