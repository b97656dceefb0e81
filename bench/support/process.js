// What Linux says of a process.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";

export const memoryMb = (pid, field = "VmRSS") =>
  Math.round(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024);

export function cpuSeconds(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15).map(Number);
  return (user + system) / 100;
}

/** All that the process has read, which under load is what Postgres has sent it. */
export const bytesRead = (pid) => Number(/rchar: (\d+)/.exec(readFileSync(`/proc/${pid}/io`, "utf8"))[1]);

/** The CPU time of the whole machine, so Postgres and the client count too. */
export const busyMs = () => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys + times.irq, 0);
