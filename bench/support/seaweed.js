import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { S3 } from "@aws-sdk/client-s3";

const credentials = { accessKeyId: "archivist", secretAccessKey: "only-for-loopback" };

/** The variables with which a server signs in, and looks for credentials nowhere else. */
export const S3_ENVIRONMENT = {
  AWS_ACCESS_KEY_ID: credentials.accessKeyId,
  AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
  AWS_EC2_METADATA_DISABLED: "true",
};

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** A real S3 server on loopback: SeaweedFS, from `TEST_WEED` or the path. Its bucket "locked" has Object Lock, and "plain" has not. */
export async function startSeaweed() {
  const folder = mkdtempSync(join(tmpdir(), "perdure-weed-"));
  const identity = { name: "archivist", actions: ["Admin", "Read", "Write", "List"] };
  const keys = [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }];
  writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities: [{ ...identity, credentials: keys }] }));
  const ports = await freePorts(8);
  const listeners = ["s3", "master", "volume", "filer"].flatMap((part, index) => [
    `-${part}.port=${ports[index]}`,
    `-${part}.port.grpc=${ports[index + 4]}`,
  ]);
  const settings = `server -s3 -dir=. -s3.config=s3.json -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.peers=none
    -master.telemetry=false -s3.port.iceberg=0 -master.volumeSizeLimitMB=1024 -volume.max=50
    -s3.localSocket=s3.sock -filer.localSocket=filer.sock`;
  const child = spawn(process.env.TEST_WEED ?? "weed", [...settings.split(/\s+/), ...listeners], {
    cwd: folder,
    env: { PATH: process.env.PATH },
    stdio: "ignore",
  });
  await once(child, "spawn").catch((error) => {
    throw new Error(`This needs SeaweedFS. Put "weed" on the path, or name it in TEST_WEED: ${error.message}`);
  });
  const exited = once(child, "exit");
  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const client = new S3({ endpoint, region: "us-east-1", forcePathStyle: true, credentials });
  const stop = async () => {
    client.destroy();
    child.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };
  const retrying = async (work) => {
    for (const deadline = Date.now() + 50_000; ; await sleep(200)) {
      const failure = await work().then(
        () => undefined,
        (error) => error,
      );
      if (!failure) return;
      if (Date.now() > deadline || child.exitCode !== null) throw await stop().then(() => failure);
    }
  };
  await retrying(() => client.createBucket({ Bucket: "plain" }));
  await retrying(() => client.createBucket({ Bucket: "locked", ObjectLockEnabledForBucket: true }));
  await retrying(() => client.putObject({ Bucket: "plain", Key: "ready", Body: "Volumes take a moment longer." }));
  return { endpoint, client, stop };
}
