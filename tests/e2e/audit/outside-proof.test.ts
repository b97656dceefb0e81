import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, inject, test } from "vitest";
import { SEALS_STREAM } from "../../../src/domain/audit/events.ts";
import { verifyPeriod } from "../../../src/domain/audit/period/check.ts";
import { PackageSignature } from "../../../src/domain/audit/period/package.ts";
import { VERIFICATIONS_STREAM } from "../../../src/domain/audit/verification.ts";
import { isoTime } from "../../../src/domain/core/time.ts";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { tokenCheck } from "../../../src/infra/audit/authority.ts";
import { archiveLog } from "../../support/archive.ts";
import { gate, times } from "../../support/async.ts";
import { erase, eventsWhere, exported, sealLog, verifyLog } from "../../support/audit.ts";
import { localAuthority } from "../../support/authority.ts";
import { backend } from "../../support/backend.ts";
import { launchByHand } from "../../support/by-hand.ts";
import { SECRET } from "../../support/config.ts";
import { png } from "../../support/files.ts";
import { fork } from "../../support/forks.ts";
import { eventsInTable, removeFromTable, replaceInTable } from "../../support/log-rows.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { asks, scripted } from "../../support/scripted-model.ts";
import { first, tenantTokens } from "../../support/tenants.ts";

const [SEAL, STAMP, VERIFY] = ["seal the log", "timestamp the seals", "verify the log"];
const [HOUR_MS, DAY_MS] = [3_600_000, 86_400_000];

const done = async (api, input = {}) => (await api.until(await api.start(input), "COMPLETED")).id;
const metricsOf = async (api) => (await fetch(`${api.app.url}/metrics`)).text();

/** Adds streams to the audit trail, which is the cheapest way to many events. */
async function fill({ app }, streams, eventsEach) {
  const { log } = app.core;
  const event = {
    type: "RefusalsOmitted",
    data: { count: 1 },
    content: null,
    at: log.clock.now(),
    actor: { id: "test" },
  };
  const target = (index) => ({ stream: `perdure.audit-day${index}`, head: null, ownerRef: null, correlationId: null });
  const events = times(eventsEach, () => event);
  await Promise.all(times(streams, (index) => log.append(log.domain.events, target(index), events, 30_000)));
}

test("seals are stamped once the authority answers, an idle log then rests, and openssl accepts the stored token", async () => {
  const [authority, stranger] = [await localAuthority(), await localAuthority()];
  const parts = (timestamp) => ({
    model: scripted("Done."),
    audit: {
      seals: { every: "1ms", timestamp: { url: authority.url, ...timestamp } },
      verify: { cron: "* * * * * *" },
    },
  });
  const api = await launchByHand(parts({ ca: authority.ca }));
  const asked = gate();
  authority.answer = (_query, response) => asked.open(response);
  const early = await done(api);
  await api.round(SEAL);
  const hanging = api.round(STAMP);
  const response = await asked.opened;
  await done(api);
  await api.round(SEAL);
  expect(await verifyLog(api)).toMatchObject({ ok: true, seal: { number: 1 } });
  response.end("Not a token");
  await hanging;
  expect(api.logged).toMatchObject([{ level: "warn", cause: "the answer is not an RFC 3161 response" }]);
  expect(await api.perdure("timestamp")).toMatchObject({ code: 1, stderr: expect.stringContaining("any seal yet") });
  expect(await metricsOf(api)).toMatch(/^perdure_timestamp_lag_seconds (?!0$)/m);

  authority.answer = undefined;
  for (let round = 0; round < 4; round++) {
    api.clock.skip(2000);
    await api.round(SEAL, STAMP, VERIFY);
  }
  const settled = (await first(api, "{ seals { nodes { number } } }")).nodes.length;
  const requests = authority.requests.length;
  for (let round = 0; round < 3; round++) {
    api.clock.skip(2000);
    await api.round(SEAL, STAMP, VERIFY);
  }
  expect((await first(api, "{ seals { nodes { number } } }")).nodes).toHaveLength(settled);
  expect(authority.requests).toHaveLength(requests);
  expect(await metricsOf(api)).toMatch(/^perdure_timestamp_lag_seconds 0$/m);

  const { stdout } = await api.perdure("timestamp", "0", "--output", "seal.tst");
  const [, digest] = /openssl ts -verify -digest (\w+) -token_in -in seal.tst/.exec(stdout);
  expect(authority.accepts(readFileSync(join(api.cwd, "seal.tst")), digest)).toBe(true);
  for (const task of [[], [early]])
    expect((await api.perdure("verify", ...task)).stdout).toMatch(/existed at .*CN=tsa, whose certificate is trusted/);

  api.save("keys.pem", (await api.perdure("signing-keys")).stdout);
  const offline = (file, ...more) => api.offline("verify", "--bundle", file, "--key", "keys.pem", ...more);
  await api.perdure("export", "bundle", early, "--output", "task.jsonl");
  await api.perdure("export", "period", "--since", "1h", "--output", "period.jsonl");
  for (const file of ["task.jsonl", "period.jsonl"]) {
    expect((await offline(file)).stdout).toContain("That authority's identity was not checked");
    expect((await offline(file, "--ca", authority.ca)).stdout).toContain("whose certificate is trusted");
    expect((await offline(file, "--ca", stranger.ca)).stderr).toContain("does not lead to a trusted one");
  }
  const { stdout: json } = await offline("period.jsonl", "--json");
  const { at } = await first(api, "{ timestamp(seal: 0) { at } }");
  // The authority gives whole seconds, so its time can precede the event's.
  expect(JSON.parse(json).longestUnstampedMs).toBe(
    Math.max(0, Date.parse(at) - Date.parse((await api.fields(early, "createdAt")).createdAt)),
  );
  const without = (kind) =>
    api.save(
      "cut.jsonl",
      readFileSync(join(api.cwd, "task.jsonl"), "utf8").replace(new RegExp(`^{"kind":"${kind}".*`, "gm"), ""),
    );
  without("timestamp");
  expect((await offline("cut.jsonl", "--ca", authority.ca)).stderr).toContain("No timestamp vouches");

  await api.reload(parts({ ca: stranger.ca }));
  expect((await verifyLog(api)).problems).toMatchObject([{ message: expect.stringContaining("trusted one") }]);
  await expect(api.reload(parts({ ca: join(api.cwd, "keys.pem") }))).rejects.toThrow(
    /audit.seals.timestamp.ca: .*holds no certificate/,
  );
});

test("a scheduled verification goes round the archive, and a period package tells a disposed task from a lost one", async () => {
  const to = join(scratchFolder(), "archive");
  const api = await launchByHand({
    model: scripted("Done."),
    archive: { to, after: "30d" },
    audit: { disposeAfter: "100d", verify: { cron: "@daily", parts: 2 } },
  });
  const after = async (days, work) => {
    api.clock.skip(days * DAY_MS);
    return work(api);
  };
  const verified = async () => {
    await after(1, () => api.round(VERIFY));
    return first(api, "{ lastVerification { ok segments problems { stream message } } }");
  };
  const since = isoTime(api.clock.now());
  const disposed = await done(api);
  await after(40, archiveLog);
  const archived = await done(api);
  await after(40, archiveLog);
  const { segments } = await first(api, "{ archive { segments } }");
  expect(await verified()).toMatchObject({ ok: true, segments });
  expect(await verified()).toMatchObject({ ok: true, segments: Math.ceil(segments / 2) });

  renameSync(to, `${to}-away`);
  expect((await verified()).problems[0]).toMatchObject({ stream: "perdure.audit-archive" });
  renameSync(`${to}-away`, to);
  expect((await after(25, archiveLog)).disposedSegments).toBeGreaterThan(0);
  expect(await verified()).toMatchObject({ ok: true, problems: [] });
  await expect(api.query(`{ verifyTask(id: "${disposed}") { ok } }`)).rejects.toThrow("It was disposed of at");

  const lines = (await exported(api, { what: "period", since })).text.trim().split("\n");
  const keys = await first(api, "{ signingKeys { id publicKey } }");
  const checked = (changed) => verifyPeriod(changed, keys, tokenCheck([]));
  expect(await checked(lines)).toMatchObject({ tasks: [archived], disposed: [disposed] });
  const index = lines.findIndex((line) => JSON.parse(line).kind === "disposal");
  const disposal = JSON.parse(lines[index]);
  const widened = { ...disposal, content: btoa(atob(disposal.content).replace(disposed, archived)) };
  await expect(checked(lines.toSpliced(index, 1))).rejects.toThrow(`lacks task ${disposed}`);
  await expect(checked(lines.with(index, JSON.stringify(widened)))).rejects.toThrow("does not match its digest");
});

describe.runIf(inject("log") === "postgres")("with the log's table at hand", () => {
  test("a scheduled verification goes round the log across processes, and keeps failing until the damage is mended", async () => {
    const receiver = await backend(() => ({}));
    const parts = {
      model: scripted("Done."),
      audit: { verify: { cron: "@daily", parts: 2 } },
      notifications: { ops: { url: receiver.url, secret: SECRET, on: ["audit"] } },
    };
    const api = await launchByHand(parts);
    const other = await launchByHand(parts, { stores: api.stores, clock: api.clock });
    const url = api.stores.DATABASE_URL;
    const nextDay = async (...schedulers) => {
      api.clock.skip(DAY_MS);
      await Promise.all(schedulers.map((each) => each.round(VERIFY)));
      await api.round("react to the log");
      return first(api, "{ lastVerification { ok newEvents oldEvents problems { stream revision } } }");
    };
    await fill(api, 4, 260);
    const stream = taskStream(await done(api));
    await sealLog(api);
    expect((await api.perdure("verify", "--last")).stderr).toContain("The first is due at");

    const whole = await nextDay(api, other);
    expect(whole).toMatchObject({ ok: true, oldEvents: 0 });
    expect(whole.newEvents).toBeGreaterThan(1040);
    expect(await eventsInTable(url, VERIFICATIONS_STREAM)).toHaveLength(1);
    const events = await eventsInTable(url, stream);
    await replaceInTable(url, stream, events.with(1, { ...events[1], mac: undefined }));
    expect(await nextDay(other)).toMatchObject({ ok: true, oldEvents: 1000 });
    const problems = [{ stream, revision: 1 }];
    expect(await nextDay(api)).toMatchObject({ ok: false, newEvents: 1, problems });
    expect(await nextDay(other)).toMatchObject({ ok: false, oldEvents: 1000, problems });

    expect(await metricsOf(api)).toMatch(/^perdure_verification_ok 0$/m);
    expect(await api.perdure("verify", "--last")).toMatchObject({ code: 1, stdout: expect.stringContaining(stream) });
    expect((await first(api, "{ notifications { totalCount } }")).totalCount).toBe(1);
    await api.round("send notifications");
    expect(receiver.requests.map(({ body }) => JSON.parse(body))).toMatchObject([
      { type: "verification.failed", data: { problems: 1, streams: [stream] } },
    ]);
    await replaceInTable(url, stream, events);
    expect(await nextDay(api)).toMatchObject({ ok: true });
    expect(await metricsOf(other)).toMatch(/^perdure_verification_ok 1$/m);
  });

  test("a period package has every task of the period, in every tenant, and none can be left out even with the signing key", async () => {
    const api = await launchByHand({
      model: { ...scripted(asks("lookup"), "Done."), accepts: ["image"] },
      tools: { lookup: { input: { type: "object" }, effect: "read", run: () => "Long. ".repeat(50_000) } },
      auth: tenantTokens("acme"),
    });
    const before = await done(api, { goal: "Earlier goal" });
    await sealLog(api);
    const justBefore = await done(api, { goal: "Earlier goal" });
    api.clock.skip(HOUR_MS);
    const since = isoTime(api.clock.now());
    const image = png();
    const upload = await api.upload(image, { name: "shot.png" });
    const inside = [await done(api, { attachments: [upload.id] }), await done(api, { subject: "ana" })];
    await erase(api, "ana");
    await sealLog(api);
    inside.push((await api.until(await fork(api, before, { atRevision: 0 }), "COMPLETED")).id);
    // Sealing is off from here on, and falls so far behind that the first seal after the period lacks its last task.
    await fill(api, 1500, 1);
    const late = await done(api.as("acme-admin"));
    api.clock.skip(HOUR_MS);
    const until = isoTime(api.clock.now());
    const after = await done(api, { goal: "Later goal" });

    const { text } = await exported(api, { what: "period", since, until });
    const lines = text.trim().split("\n").map(JSON.parse);
    const keys = await first(api, "{ signingKeys { id publicKey } }");
    const key = await api.app.core.wholeLog.signer.current();
    const verified = (changed) =>
      verifyPeriod(
        changed.map((line) => JSON.stringify(line)),
        keys,
        tokenCheck([]),
      );
    const resigned = (changed) => {
      const signature = new PackageSignature();
      const body = changed.filter(({ kind }) => kind !== "signature");
      for (const line of body) signature.add(JSON.stringify(line));
      return verified([...body, signature.by(key)]);
    };
    const found = await verified(lines);
    expect(found).toMatchObject({ since, until, firstSeal: 1, lastSeal: 3, timestamp: null });
    expect(found.tasks.toSorted()).toEqual([...inside, late].toSorted());
    expect(found.withheld).toBeGreaterThan(0);
    expect(text).toContain(image.toString("base64"));
    const outside = lines.flatMap(({ kind, header }) => (kind === "outside" ? JSON.parse(header).stream : []));
    expect(new Set(outside)).toEqual(new Set([justBefore, after].map(taskStream)));
    expect(lines.map(({ content }) => atob(content ?? "")).join()).not.toContain("Later goal");
    expect(await eventsWhere(api, { type: ["DataExported"] })).toMatchObject([
      { actor: "auditor", data: { what: "period", period: { since, until } } },
    ]);

    const start = lines.findIndex(({ task }) => task === late);
    const section = lines.slice(start, lines.findIndex(({ kind }, index) => kind === "end" && index > start) + 1);
    const withoutLate = lines.toSpliced(start, section.length);
    const asOutside = section.filter(({ header }) => header?.includes(`"stream":"${taskStream(late)}"`));
    const sealAt = (number) => lines.findIndex(({ kind, seal }) => kind === "seal" && seal.number === number);
    const unlisted = ({ heads, ...line }) => ({ ...line, heads: heads?.filter(([name]) => name !== taskStream(late)) });
    const claiming = (period) => lines.with(0, { ...lines[0], ...period });
    for (const [cause, changed] of [
      [`lacks task ${late} as seal 3 names it`, withoutLate],
      ["does not match what it lists", withoutLate.map(unlisted)],
      [
        "which has an event at",
        lines.toSpliced(start, section.length, ...asOutside.map(({ header }) => ({ kind: "outside", header }))),
      ],
      ["nothing shows that its seals cover", lines.slice(0, sealAt(3))],
      ["lacks seal 2", lines.toSpliced(sealAt(2), 1)],
      ["lacks the heads of seal 2", lines.with(sealAt(2), { ...lines[sealAt(2)], heads: undefined })],
      ["do not begin before", lines.toSpliced(sealAt(0), sealAt(2) - sealAt(0))],
      ["do not begin before", claiming({ since: isoTime(Date.parse(since) - DAY_MS) })],
      ["which has an event at", claiming({ until: isoTime(Date.parse(until) + DAY_MS) })],
    ])
      await expect(resigned(changed), cause).rejects.toThrow(cause);
    await expect(verified(claiming({ since: isoTime(Date.parse(since) + 1) }))).rejects.toThrow("its signature");
    await expect(verified(lines.slice(0, -1))).rejects.toThrow("lacks its last line");

    for (const [request, token, cause] of [
      [{ since }, "acme-admin", "needs a token that has no tenant"],
      [{ since }, "operator", "needs one of the roles"],
      [{ since, tenant: "acme" }, "auditor", "cannot name one"],
      [{ since: until, until: since }, "auditor", "is not before"],
      [{ since: "last week" }, "auditor", "since: expected a time"],
    ])
      expect((await exported(api, { what: "period", ...request }, token)).text).toContain(cause);

    api.save("keys.pem", keys[0].publicKey);
    const checked = async () => ({
      exported: (await api.perdure("export", "period", "--since", since, "--until", until, "--output", "p.jsonl")).code,
      ...(await api.offline("verify", "--bundle", "p.jsonl", "--key", "keys.pem")),
    });
    expect(await checked()).toMatchObject({ exported: 0, stdout: expect.stringContaining(`until ${until}: 4 tasks`) });
    await removeFromTable(api.stores.DATABASE_URL, taskStream(late), () => true);
    expect(await checked()).toMatchObject({
      exported: 1,
      code: 1,
      stderr: expect.stringContaining(`1 damaged task: ${taskStream(late)}`),
    });
    await removeFromTable(api.stores.DATABASE_URL, SEALS_STREAM, ({ revision }) => revision === 2);
    expect(await checked()).toMatchObject({ exported: 1, code: 1, stderr: expect.stringContaining(SEALS_STREAM) });
  });
});
