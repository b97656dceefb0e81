import { rm, stat } from "node:fs/promises";
import { connect, createServer, type Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type DataFolder, SERVER_URL_FILE } from "../../../core/data-folder.ts";
import { errorCode, SetupError } from "../../../core/setup-error.ts";

/** The lock is a local socket, so the system frees it when the process dies, however it dies. */
export async function lockFolder(folder: DataFolder): Promise<() => void> {
  const { dev, ino } = await stat(folder.path, { bigint: true });
  const address = addressOf(`perdure-${dev}-${ino}`);
  let server = await listen(address);
  if (!server && address.startsWith("/") && !(await answers(address))) {
    await rm(address, { force: true });
    server = await listen(address);
  }
  if (server) return () => server.close();
  const url = await folder.read(SERVER_URL_FILE);
  throw new SetupError(
    `Another Perdure server${url ? ` (${url})` : ""} is using the data folder ${folder.path}. Stop it, or choose another folder with --data.`,
  );
}

function addressOf(name: string): string {
  if (process.platform === "linux") return `\0${name}`;
  return process.platform === "win32" ? `\\\\.\\pipe\\${name}` : join(tmpdir(), `${name}.sock`);
}

function listen(address: string): Promise<Server | undefined> {
  return new Promise((resolve, reject) => {
    const server = createServer((socket) => socket.destroy()).unref();
    server.once("error", (error) => (errorCode(error) === "EADDRINUSE" ? resolve(undefined) : reject(error)));
    server.listen(address, () => resolve(server));
  });
}

function answers(address: string): Promise<boolean> {
  return new Promise((resolve) => {
    connect(address, () => resolve(true)).on("error", () => resolve(false));
  });
}
