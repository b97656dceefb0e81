import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import type { WorkspaceSettings } from "../../runtime/workspaces/ports.ts";
import type { Environment } from "../core/environment.ts";
import { packageFile } from "../core/package.ts";
import { SANDBOX_ROOT } from "./jail.ts";

/** The host runs as a process of its own, so this is the built file even when the rest runs from source. */
const HOST = packageFile("dist/infra/workspaces/shell-host.js");
const HOST_INSIDE = "/run/shell-host.mjs";

const PROGRAMS = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
const SETTINGS = [
  "alternatives",
  "ld.so.cache",
  "passwd",
  "group",
  "localtime",
  "ssl/certs",
  "ssl/openssl.cnf",
  "pki/tls/certs",
  "hosts",
  "resolv.conf",
  "nsswitch.conf",
];
const ISOLATION = [
  "--unshare-all",
  "--die-with-parent",
  "--new-session",
  "--cap-drop",
  "ALL",
  "--proc",
  "/proc",
  "--dev",
  "/dev",
];

const readable = (paths: string[]) => paths.flatMap((path) => ["--ro-bind-try", path, path]);

export function isWithin(folder: string, path: string): boolean {
  return `${path}${sep}`.startsWith(folder.endsWith(sep) ? folder : `${folder}${sep}`);
}

const probed = new Map<string, boolean>();

/** Bubblewrap, if it is installed and this machine lets it make a sandbox. */
export function findBwrap({ PERDURE_BWRAP: named }: Environment): string | undefined {
  const bwrap = named || "bwrap";
  if (bwrap === "none") return undefined;
  const works =
    probed.get(bwrap) ??
    spawnSync(bwrap, [...ISOLATION, ...readable(PROGRAMS), "/bin/sh", "-c", ":"], { timeout: 10_000 }).status === 0;
  probed.set(bwrap, works);
  return works ? bwrap : undefined;
}

export interface LaunchPlan {
  program: string;
  args: string[];
  /** The workspace, and the variables of a new shell, as commands see them. */
  root: string;
  variables: Record<string, string>;
}

interface SandboxOptions extends Pick<WorkspaceSettings, "variables" | "mounts"> {
  files: string;
  temporary: string;
  hidden: string;
  network: boolean;
}

/** How the shell's host is started. None of the server's own variables reach it, with a sandbox or without. */
export function launchPlan(
  { files, temporary, hidden, network, mounts, variables }: SandboxOptions,
  bwrap: string | undefined,
): LaunchPlan {
  const node = process.execPath;
  const base = (tmp: string, PATH: string) => ({
    PATH,
    HOME: tmp,
    TMPDIR: tmp,
    LANG: "C.UTF-8",
    TERM: "dumb",
    ...variables,
  });
  if (!bwrap) {
    mkdirSync(temporary, { recursive: true });
    return {
      program: node,
      args: [HOST],
      root: realpathSync(files),
      variables: base(temporary, process.env.PATH ?? ""),
    };
  }
  const modules = join(dirname(node), "..", "lib", "node_modules");
  const system = [...PROGRAMS, ...(existsSync(join(modules, "npm")) ? [dirname(node), modules] : [node])];
  // A server that is installed under /usr would otherwise show its config and its keys.
  const covered = (secret: string, shown: string[]) =>
    shown.some((path) => isWithin(path, secret)) && !shown.some((path) => isWithin(secret, path))
      ? ["--tmpfs", secret]
      : [];
  const args = [
    ...ISOLATION,
    ...(network ? ["--share-net"] : []),
    ...["--tmpfs", "/tmp"],
    ...readable([...system, ...SETTINGS.map((name) => `/etc/${name}`)]),
    ...(dirname(process.cwd()) === "/usr" ? [] : covered(process.cwd(), system)),
    ...readable(mounts),
    ...covered(realpathSync(hidden), [...system, ...mounts]),
    ...["--bind", files, SANDBOX_ROOT, "--ro-bind", HOST, HOST_INSIDE, "--chdir", "/", node, HOST_INSIDE],
  ];
  return {
    program: bwrap,
    args,
    root: SANDBOX_ROOT,
    variables: base("/tmp", `${dirname(node)}:/usr/local/bin:/usr/bin:/bin`),
  };
}
