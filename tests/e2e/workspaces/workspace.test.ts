import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { Jail } from "../../../src/infra/workspaces/jail.ts";
import { findBwrap } from "../../../src/infra/workspaces/sandbox.ts";
import { launch, runTurns } from "../../support/app.ts";
import { times } from "../../support/async.ts";
import { backend } from "../../support/backend.ts";
import { scratchFolder, scratchStores } from "../../support/scratch.ts";
import { asks, scripted, toolResults } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";

const tools = ["read_file", "write_file", "edit_file", "delete_file", "list_files", "shell", "wait_for_signal"];
const sh = (command, more = {}) => ["shell", { command, ...more }];
const WAIT = asks(["wait_for_signal", { name: "go" }]);
const hasSandbox = findBwrap(process.env) !== undefined;
if (!hasSandbox) process.stderr.write("Skipping the tests of the sandbox: bubblewrap does not run here.\n");

/** The shell needs no approval here, so that these tests are the same with a sandbox and without. */
const working = (workspace = {}, more = {}) => ({
  tools: { shell: { builtin: true, approval: false } },
  agent: { tools, workspace },
  ...more,
});
const filesIn = (api, id) => join(api.folder.path, "workspaces", id, "files");

function folderWith(files) {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  return folder;
}

test("file tools work in order, and the files of any revision can be read after the task has ended", async () => {
  const edit = (old) => ["edit_file", { path: "src/a.txt", old, new: "$& 1" }];
  const { api, id, results } = await runTurns(
    [
      asks(["write_file", { path: "src/a.txt", text: "one\ntwo\ntwo\n" }], edit("one"), edit("two"), edit("three")),
      asks(
        ["read_file", { path: "/workspace/src/a.txt", lines: 2 }],
        ["delete_file", { path: "seed.txt" }],
        ["read_file", { path: "seed.txt" }],
        ["read_file", { path: "src" }],
        ["read_file", { path: "binary" }],
        "list_files",
      ),
    ],
    working({ from: folderWith({ "seed.txt": "seed", binary: Buffer.from([255, 0]) }) }),
    { subject: "customer-1" },
  );
  expect(results).toEqual(
    [
      "Written.",
      "Edited.",
      "2 times",
      "does not hold",
      "$& 1\ntwo\n",
      "Deleted.",
      "no such file",
      "not a plain file",
      "not UTF-8",
      "binary (2 bytes)\nsrc/\nsrc/a.txt (13 bytes)",
    ].map((text) => expect.stringContaining(text)),
  );
  expect((await api.state(id)).changedFiles).toEqual(["seed.txt", "src/a.txt"]);
  const files = async (at) =>
    (await api.fields(id, "workspace { files { nodes { path text base64 } } }", at)).workspace.files.nodes;
  expect(await files()).toMatchObject([
    { path: "binary", text: null, base64: "/wA=" },
    { path: "src/a.txt", text: "$& 1\ntwo\ntwo\n" },
  ]);
  const { revision } = (await api.checkpoints(id)).find(({ label }) => label === "After write_file");
  expect((await files(revision)).map(({ text }) => text)).toEqual([null, "seed", "one\ntwo\ntwo\n"]);
  await expect.poll(() => existsSync(filesIn(api, id))).toBe(false);
  expect(
    await sql(
      api.stores.DATABASE_URL,
      "select from perdure_log.appends where position('seed' in headers || content) > 0",
    ),
  ).toEqual([]);
});

test("no path and no link leads a file tool or a snapshot out of the workspace", async () => {
  const outside = folderWith({ secret: "the secret" });
  const from = folderWith({ inner: "inner" });
  for (const [name, target] of Object.entries({
    file: join(outside, "secret"),
    folder: outside,
    dangling: join(outside, "new"),
    near: "inner",
  }))
    symlinkSync(target, join(from, name));
  const paths = [
    join(outside, "secret"),
    "../mark.json",
    "a/../../mark.json",
    "file",
    "folder/secret",
    "folder/new",
    "dangling",
    "a\0b",
  ];
  const attempts = paths.flatMap((path) => [
    ["read_file", { path }],
    ["write_file", { path, text: "changed" }],
  ]);
  const { api, id, results } = await runTurns(
    [
      asks(...attempts, ["list_files", { path: "folder" }], ["delete_file", { path: "folder/secret" }]),
      asks(["read_file", { path: "near" }], ["delete_file", { path: "file" }]),
    ],
    working({ from }),
  );
  expect(results).toEqual([
    ...times(18, () => expect.stringContaining("leads out of the workspace")),
    "inner",
    "Deleted.",
  ]);
  expect([readdirSync(outside), readFileSync(join(outside, "secret"), "utf8")]).toEqual([["secret"], "the secret"]);
  const { workspace } = await api.fields(
    id,
    'workspace { file(path: "folder") { linkTarget text } files { totalCount } }',
  );
  expect(workspace).toEqual({ file: { linkTarget: outside, text: null }, files: { totalCount: 4 } });
});

test("a folder that is swapped for a link after it was checked is not followed", async () => {
  const [outside, root] = [folderWith({ secret: "the secret" }), scratchFolder()];
  mkdirSync(join(root, "sub"));
  const jail = new Jail(root);
  const parts = await jail.segmentsOf("sub/secret");
  rmSync(join(root, "sub"), { recursive: true });
  symlinkSync(outside, join(root, "sub"));
  await expect(jail.at(parts, false, (path) => readFile(path))).rejects.toThrow(/ENOTDIR|ELOOP|leads out/);
});

test("the shell keeps its directory and variables, has none of the server's, and kills a command that overruns", async () => {
  vi.stubEnv("OPENAI_API_KEY", "ours");
  onTestFinished(() => vi.unstubAllEnvs());
  const { results } = await runTurns(
    [
      asks(
        sh("mkdir sub; cd sub; export A='x y'; unset B; exit 3"),
        sh("echo started; sleep 60", { timeoutSeconds: 1 }),
        sh('echo "$(basename $PWD) $A [$B$OPENAI_API_KEY] $C" >&2; sleep 60 &'),
      ),
    ],
    working({ variables: { B: "b", C: "c" } }),
  );
  expect(results).toEqual([
    "Exit code 3.\n",
    "Killed, by a signal or after 1 s.\nstarted\n",
    "Exit code 0.\nsub x y [] c\n",
  ]);
});

test("without a sandbox, a command is irreversible and needs approval", async () => {
  const api = await launch(
    { model: scripted(asks(sh("echo hi")), "Done."), agent: { tools } },
    { ...(await scratchStores()), PERDURE_BWRAP: "none" },
  );
  const id = await api.start();
  await api.approve((await api.untilCall(id, "AWAITING_APPROVAL")).id);
  await api.until(id, "COMPLETED");
  expect(await api.calls(id)).toMatchObject([{ effect: "IRREVERSIBLE", result: "Exit code 0.\nhi\n" }]);
});

test.runIf(hasSandbox)(
  "in the sandbox a command needs no approval, sees no other file, and reaches no network unless allowed",
  async () => {
    const outside = folderWith({ secret: "the secret" });
    const server = await backend(() => "reached");
    const model = scripted(
      asks(
        sh(
          `cat ${outside}/secret; echo x > ${outside}/new; node -e "fetch('${server.url}').then((r) => r.text()).then(console.log, () => console.log('cut off'))"`,
        ),
      ),
      "Done.",
    );
    const api = await launch({
      model,
      agent: { tools },
      agents: { online: { instructions: "Go.", tools, workspace: { network: true } } },
    });
    const run = async (agent) => {
      const id = await api.start({ agent });
      if (agent === "online") await api.approve((await api.untilCall(id, "AWAITING_APPROVAL")).id);
      await api.until(id, "COMPLETED");
      return (await api.calls(id))[0];
    };
    expect(await run("agent")).toMatchObject({
      effect: "IDEMPOTENT",
      result: expect.stringMatching(/No such file.*No such file.*cut off/s),
    });
    expect(await run("online")).toMatchObject({
      effect: "IRREVERSIBLE",
      result: expect.stringMatching(/No such file.*reached/s),
    });
    expect([readdirSync(outside), server.requests.length]).toEqual([["secret"], 1]);
  },
);

test("another machine rebuilds the files, the setup, the shell, its background commands and the user's own state", async () => {
  const restore = vi.fn();
  let counter = 0;
  const workspace = {
    setup: "mkdir -p node_modules; echo installed > node_modules/m; echo setup >> log",
    snapshot: () => ({ counter }),
    restore,
  };
  const model = scripted(
    asks(
      sh(
        "mkdir -p .git/refs sub; echo 'ref: refs/heads/fix' > .git/HEAD; cd sub; export PORT=7; echo 'echo ran' > run; chmod +x run; ln -s run link",
      ),
      sh("echo serving $PORT; sleep 600", { background: true, restart: true }),
    ),
    asks("click"),
    WAIT,
    asks(
      sh(
        "until [ -s $TMPDIR/job-1.log ]; do sleep 0.05; done; kill -0 $(cat $TMPDIR/job-1.pid) && cat $TMPDIR/job-1.log; ./link; ls ../.git; cat ../node_modules/m ../log",
      ),
    ),
    "Done.",
  );
  const parts = working(workspace, { model });
  Object.assign(parts, {
    tools: { ...parts.tools, click: { run: () => ++counter } },
    agent: { ...parts.agent, tools: [...tools, "click"] },
  });
  const first = await launch(parts);
  const id = await first.start();
  await first.until(id, "SIGNAL");
  expect((await first.fields(id, "workspace { environment }")).workspace.environment).toMatchObject({
    directory: "sub",
    variables: { PORT: "7" },
    branch: "fix",
    setup: workspace.setup,
    background: [{ job: 1, directory: "sub" }],
  });
  await first.app.stop();

  const api = await launch(parts, first.stores);
  await api.signal(id, "go");
  await api.until(id, "COMPLETED");
  expect(toolResults(model.requests.at(-1)).at(-1)).toBe(
    "Exit code 0.\nserving 7\nran\nHEAD\nrefs\ninstalled\nsetup\n",
  );
  expect(restore.mock.calls).toMatchObject([[{ counter: 1 }, { taskId: id }]]);
  expect((await api.events(id)).filter(({ type }) => type === "WorkspaceDrifted")).toMatchObject([
    { data: { count: 0 }, content: { message: expect.stringContaining("as the setup script made them") } },
  ]);
});

test("what changed while the task waited is logged, kept and told to the model", async () => {
  const model = scripted(WAIT, asks(["read_file", { path: "a" }]), "Done.");
  const api = await launch(working({ from: folderWith({ a: "old", b: "b" }) }, { model }));
  const id = await api.start();
  await api.until(id, "SIGNAL");
  writeFileSync(join(filesIn(api, id), "a"), "new");
  rmSync(join(filesIn(api, id), "b"));
  await api.signal(id, "go");
  await api.until(id, "COMPLETED");
  expect(toolResults(model.requests.at(-1))).toEqual([
    expect.stringMatching(/<perdure:runtime_note>\nThe workspace has changed.*b was removed\n {2}a was changed/s),
    "new",
  ]);
  expect(await api.eventTypes(id)).toContain("WorkspaceDrifted");
});

test.runIf(hasSandbox)("a command that a shutdown cut off runs again on the files as they were before it", async () => {
  const model = scripted(
    asks(
      sh(
        "echo once >> count; [ -e node_modules/second ] || { mkdir node_modules; touch node_modules/second; sleep 600; }; cat count",
      ),
    ),
    "Done.",
  );
  const parts = { model, agent: { tools } };
  const first = await launch(parts);
  const id = await first.start();
  await expect.poll(() => existsSync(join(filesIn(first, id), "node_modules/second"))).toBe(true);
  await first.app.stop();
  const api = await launch(parts, first.stores, { folder: first.folder });
  await api.until(id, "COMPLETED");
  expect(await api.calls(id)).toMatchObject([{ attempts: 2, result: "Exit code 0.\nonce\n" }]);
});

test("a setup that fails pauses the task with its output, and files past a limit are left out and told of", async () => {
  const model = scripted(
    asks(["write_file", { path: "big", text: "x".repeat(11) }], sh("echo 12345678901 > big")),
    "Done.",
  );
  const limits = { workspaceFileBytes: 10 };
  const api = await launch(working({ setup: "echo no compiler; false; true" }, { model, limits }));
  const id = await api.start();
  expect((await api.until(id, "PAUSED")).error).toContain("exit code 1: no compiler");
  await api.reload(working({}, { model, limits }));
  await api.resume(id);
  expect((await api.until(id, "COMPLETED")).stateBar).toMatch(
    /Workspace: 1 files are past the limits.*limits.workspaceFileBytes is 10/s,
  );
});

test("what a background command wrote is kept, and one that is irreversible is not started again", async () => {
  const model = scripted(
    asks(sh("until [ -e go ]; do sleep 0.05; done; echo ran >> out; sleep 600", { background: true }), sh("sleep 0.1")),
    async () => {
      writeFileSync(join(filesIn(api, id), "go"), "");
      await expect.poll(() => existsSync(join(filesIn(api, id), "out"))).toBe(true);
      return WAIT;
    },
    "Done.",
  );
  const api = await launch(working({ network: true }, { model }));
  const id = await api.start();
  const written = async () => (await api.fields(id, 'workspace { file(path: "out") { text } }')).workspace.file?.text;
  await api.until(id, "SIGNAL");
  expect(await written()).toBe("ran\n");
  await api.signal(id, "go");
  await api.until(id, "COMPLETED");
  expect(await written()).toBe("ran\n");
  expect(model.requests.at(-1).messages.at(-1).content).toContain("was stopped, and not started again");
});
