import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { scratchFolder } from "./scratch.ts";

const CONFIG = `
[req]
distinguished_name = name
[name]
[root]
basicConstraints = critical, CA:true
keyUsage = keyCertSign
[stamping]
extendedKeyUsage = critical, timeStamping
[serving]
extendedKeyUsage = serverAuth
[tsa]
default_tsa = local
[local]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256
ess_cert_id_alg = sha256
[picky]
serial = serial
signer_cert = tsa.pem
signer_key = tsa.key
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha512
`;

const EC_KEY = "ec -pkeyopt ec_paramgen_curve:P-256";

/**
 * `openssl ts` behind a loopback server, with a root of its own in the file `ca`. While `answer` is set, it takes the
 * place of the authority: it gets the request's bytes and the response, and gives the bytes to send, if any.
 */
export async function localAuthority({ key = EC_KEY } = {}) {
  const cwd = scratchFolder();
  const openssl = (line, input = undefined) => execFileSync("openssl", line.split(" "), { cwd, input, stdio: "pipe" });
  const certify = (name, more) =>
    openssl(
      `req -x509 -config openssl.cnf -nodes -days 2 -keyout ${name}.key -out ${name}.pem -subj /CN=${name} ${more}`,
    );
  const issue = (name, usage) => certify(name, `-newkey ${key} -extensions ${usage} -CA root.pem -CAkey root.key`);
  writeFileSync(join(cwd, "openssl.cnf"), CONFIG);
  certify("root", `-newkey ${EC_KEY} -extensions root`);
  issue("tsa", "stamping");

  function reply(query, section = "local") {
    writeFileSync(join(cwd, "query.tsq"), query);
    return openssl(`ts -reply -config openssl.cnf -section ${section} -queryfile query.tsq`);
  }
  const server = createServer(async (request, response) => {
    const query = await buffer(request);
    authority.requests.push({ url: request.url, headers: request.headers });
    const answer = authority.answer ? authority.answer(query, response) : reply(query);
    if (Buffer.isBuffer(answer)) response.setHeader("Content-Type", "application/timestamp-reply").end(answer);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close().closeAllConnections());
  const authority = {
    url: `http://127.0.0.1:${server.address().port}`,
    ca: join(cwd, "root.pem"),
    requests: [],
    answer: undefined,
    reply,
    openssl,
    issue,
    read: (name) => readFileSync(join(cwd, name), "utf8"),
    /** Whether `openssl ts -verify` accepts a token for a digest in hex. */
    accepts(token, digest) {
      writeFileSync(join(cwd, "token.tst"), token);
      const line = `ts -verify -digest ${digest} -token_in -in token.tst -CAfile root.pem`;
      return spawnSync("openssl", line.split(" "), { cwd }).status === 0;
    },
  };
  return authority;
}
