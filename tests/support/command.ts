// The command without a process of its own, which costs a quarter of a second for a client and more than a second for
// a server. A test of signals, kills, pipes, terminals or start-up needs the real one, from process.ts.
import { onTestFinished } from "vitest";
import { startApp } from "../../src/app.ts";
import { runCommand } from "../../src/cli/run-command.ts";
import * as library from "../../src/index.ts";
import { findConfigFile, loadConfigFile } from "../../src/infra/config-file/file.ts";
import { DataFolder, DEFAULT_DATA_FOLDER, SERVER_URL_FILE } from "../../src/infra/core/data-folder.ts";
import { apiClient } from "./api-client.ts";
import { gate } from "./async.ts";
import { compileCache } from "./data-folders.ts";
import { BARE_ENVIRONMENT } from "./process.ts";

let lastTurn = Promise.resolve();

/**
 * Lends `work` this process's folder, environment, output and exit code. A process has one of each, so callers take
 * turns, and the end of the test ends a turn.
 */
function asProcess({ cwd, env }, work) {
  const testEnd = gate();
  const turn = lastTurn.then(async () => {
    const own = { cwd: process.cwd(), env: process.env, exitCode: process.exitCode };
    const printed = { stdout: "", stderr: "" };
    process.chdir(cwd ?? own.cwd);
    Object.assign(process, { env: { ...BARE_ENVIRONMENT, ...env }, exitCode: 0 });
    const writers = Object.keys(printed).map((stream) => {
      const { write } = process[stream];
      process[stream].write = (text) => {
        printed[stream] += text;
        return true;
      };
      return { stream, write };
    });
    try {
      const result = await Promise.race([work(), testEnd.opened]);
      return { result, outcome: { code: process.exitCode, ...printed } };
    } finally {
      for (const { stream, write } of writers) process[stream].write = write;
      Object.assign(process, { env: own.env, exitCode: own.exitCode });
      process.chdir(own.cwd);
    }
  });
  lastTurn = turn.catch(() => {});
  onTestFinished(async () => {
    testEnd.open();
    await lastTurn;
  });
  return turn;
}

/** Runs a command to its end in this process, and gives what `perdureExits` would. */
export const command = async (args, options = {}) => (await asProcess(options, () => runCommand(args))).outcome;

/** The server that `perdure serve` would start in that folder, but in this process, with an admin's client of it. */
export async function serveHere(cwd, env = {}, { config: file, data = DEFAULT_DATA_FOLDER, ...options } = {}) {
  const environment = { ...BARE_ENVIRONMENT, ...env };
  const { result } = await asProcess({ cwd, env }, async () => ({
    config: await loadConfigFile(findConfigFile(file), library, environment, compileCache()),
    folder: new DataFolder(data),
  }));
  const server = { stderr: "" };
  const log = (fields, message) => {
    server.stderr += `${message} ${fields.err ?? ""}\n`;
  };
  const logger = { debug() {}, info() {}, warn: log, error: log };
  const app = await startApp({ ...result, host: "127.0.0.1", port: 0, environment, logger, ...options });
  onTestFinished(() => app.stop());
  await result.folder.write(SERVER_URL_FILE, app.url);
  return Object.assign(server, { stop: app.stop, api: apiClient(app.url, "admin", {}, { feed: app.core.feed }) });
}
