import { expect } from "vitest";

export async function metricsOf({ url }) {
  const lines = (await (await fetch(`${url}/metrics`)).text()).split("\n").filter((line) => /^\w/.test(line));
  return Object.fromEntries(
    lines.map((line) => [line.slice(0, line.lastIndexOf(" ")), Number(line.slice(line.lastIndexOf(" ")))]),
  );
}

export const readinessOf = async ({ url }) => (await (await fetch(`${url}/readyz`)).json()).problems;

export function untilLeading(server, role) {
  return expect
    .poll(async () => (await metricsOf(server))[`perdure_leader{role="${role}"}`], { interval: 100 })
    .toBe(1);
}
