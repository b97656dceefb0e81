import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";

/** Postgres refuses to run as root, so a root user's server runs as nobody. */
export const NOBODY = 65534;
export const isRoot = (): boolean => process.getuid?.() === 0;
export const serverUser = (): { uid?: number; gid?: number } => (isRoot() ? { uid: NOBODY, gid: NOBODY } : {});

export interface Installation {
  /** The folder of `initdb` and `postgres`. */
  bin: string;
  /** The server's own folder inside the data folder. */
  home: string;
}

export function program(bin: string, name: string): string {
  return join(bin, process.platform === "win32" ? `${name}.exe` : name);
}

/**
 * Starts a Postgres program. `args` gets the path by which that program reaches `home`.
 * Nobody may be unable to walk the folders above it, such as root's home. So it gets `home` already open,
 * and goes through /proc, which needs no permission on them.
 */
export function launch({ bin, home }: Installation, name: string, args: (home: string) => string[]): ChildProcess {
  const handles = isRoot() ? [openSync(home, "r")] : [];
  try {
    return spawn(program(bin, name), args(isRoot() ? "/proc/self/fd/3" : home), {
      ...serverUser(),
      cwd: isRoot() ? "/" : home,
      env: { LC_ALL: "C", PATH: process.env.PATH, SystemRoot: process.env.SystemRoot },
      stdio: ["ignore", "pipe", "pipe", ...handles],
      windowsHide: true,
    });
  } finally {
    for (const handle of handles) closeSync(handle);
  }
}

/** Resolves with the exit code and the end of what the program printed. */
export function finished(child: ChildProcess): Promise<{ code: number | null; output: string }> {
  let output = "";
  const hear = (chunk: unknown) => {
    output = `${output}${chunk}`.slice(-2000);
  };
  child.stdout?.on("data", hear);
  child.stderr?.on("data", hear);
  return new Promise((resolve) => {
    child.on("error", hear).on("close", (code) => resolve({ code, output: output.trim() }));
  });
}
