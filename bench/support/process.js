// What Linux says of a process.
import { readFileSync } from "node:fs";

export const memoryMb = (pid, field = "VmRSS") =>
  Math.round(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1] / 1024);

export function cpuSeconds(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(" ").slice(13, 15).map(Number);
  return (user + system) / 100;
}
