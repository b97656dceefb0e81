import type { UsageMeter } from "../../domain/agent/usage.ts";
import { asObject } from "../../domain/core/json.ts";
import { fieldsOfError } from "./fields.ts";
import { usageOf } from "./usage.ts";

/** A gateway gave up waiting for a provider that was at work. */
const GATEWAY_TIMEOUTS = [504, 524];
const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
/** A connection that drops sooner than this was stale or had no server behind it, so nothing is billed. */
const AT_WORK_AFTER_MS = 1000;

/** Records any usage that an error reports, and whether the provider may have done billable work before it. */
function meterError(meter: UsageMeter, error: unknown, elapsedMs: number): void {
  const { statusCode, status = statusCode, error: body, usage = asObject(body).usage } = fieldsOfError(error);
  if (usage) meter.reported = usageOf(asObject(usage));
  if (typeof status === "number" && status >= 300) meter.refused = !GATEWAY_TIMEOUTS.includes(status);
  else meter.refused = elapsedMs < AT_WORK_AFTER_MS || neverConnected(error);
}

function neverConnected(error: unknown, depth = 0): boolean {
  const { code, syscall, cause } = fieldsOfError(error);
  return (
    NEVER_CONNECTED.test(String(code)) ||
    syscall === "connect" ||
    (depth < 5 && !!cause && neverConnected(cause, depth + 1))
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
