import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { TLSSocket } from "node:tls";
import { expect, inject, onTestFinished, test } from "vitest";
import { Database } from "../../../src/infra/stores/postgres/database.ts";
import { scratchFolder } from "../../support/scratch.ts";

/** The tests' Postgres behind TLS, with a self-signed certificate for that host name. */
async function behindTls(name) {
  const [key, cert] = ["key.pem", "cert.pem"].map((file) => join(scratchFolder(), file));
  const request = `req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=${name}`;
  execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" });
  const url = new URL(inject("postgresUrl"));
  const port = Number(url.port);
  const server = createServer((socket) =>
    socket.once("data", () => {
      socket.write("S");
      const secure = new TLSSocket(socket, { isServer: true, key: readFileSync(key), cert: readFileSync(cert) });
      const postgres = connect(port, "127.0.0.1").on("error", () => secure.destroy());
      secure.on("error", () => {}).on("close", () => postgres.destroy());
      secure.pipe(postgres).pipe(secure);
    }),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  url.host = `localhost:${server.address().port}`;
  const open = async (search) => {
    const database = await Database.connect(Object.assign(new URL(url), { search }).href);
    await database.close();
    return "connected";
  };
  return { cert, open };
}

test("a self-signed certificate is refused with remedies, and each of them works", async () => {
  const { cert, open } = await behindTls("localhost");
  await expect(open("sslmode=require")).rejects.toThrow(/self.signed.*sslrootcert=<file>.*sslmode=no-verify/);
  expect(await open(`sslmode=require&sslrootcert=${cert}`)).toBe("connected");
  expect(await open("sslmode=no-verify")).toBe("connected");
  await expect(open(`sslrootcert=${cert}.gone`)).rejects.toThrow(/Cannot read a file that DATABASE_URL names.*\.gone/);
});

test("a certificate for another host name is refused with a remedy that works", async () => {
  const { cert, open } = await behindTls("db.example");
  const remedy = "uselibpqcompat=true&sslmode=verify-ca";
  await expect(open(`sslmode=require&sslrootcert=${cert}`)).rejects.toThrow(remedy);
  expect(await open(`${remedy}&sslrootcert=${cert}`)).toBe("connected");
});
