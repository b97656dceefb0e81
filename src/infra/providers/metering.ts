import type { UsageMeter } from "../../domain/agent/usage.ts";
import { objectIn } from "./fields.ts";
import { usageOf } from "./usage.ts";

/** A gateway gave up waiting for a provider that was at work. */
const GATEWAY_TIMEOUTS = [504, 524];
const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
/** A connection that is dropped sooner was stale, or a proxy had nobody behind it. */
const AT_WORK_AFTER_MS = 1000;

/** For an error that came in the place of an answer: notes what it reports, and whether any work was done before it. */
function meterError(meter: UsageMeter, error: unknown, elapsedMs: number): void {
  const { status, error: body, usage = objectIn(body).usage } = Object(error);
  if (usage) meter.reported = usageOf(objectIn(usage));
  if (typeof status === "number" && status >= 300) meter.refused = !GATEWAY_TIMEOUTS.includes(status);
  else meter.refused = elapsedMs < AT_WORK_AFTER_MS || neverConnected(error);
}

function neverConnected(error: unknown, depth = 0): boolean {
  const { code, syscall, cause } = Object(error);
  return (
    NEVER_CONNECTED.test(code) || syscall === "connect" || (depth < 5 && !!cause && neverConnected(cause, depth + 1))
  );
}

/** Makes a request, and notes in the meter if it is turned away. One that is aborted may have been worked on. */
export async function metered<T>(meter: UsageMeter, signal: AbortSignal, request: () => T | Promise<T>): Promise<T> {
  const began = performance.now();
  try {
    return await request();
  } catch (error) {
    if (!signal.aborted) meterError(meter, error, performance.now() - began);
    throw error;
  }
}
