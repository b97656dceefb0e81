import { createHash, randomBytes, X509Certificate } from "node:crypto";
import { Integer, Null, OctetString, Sequence } from "asn1js";
import {
  AlgorithmIdentifier,
  Certificate,
  ContentInfo,
  ExtKeyUsage,
  id_ExtKeyUsage,
  id_eContentType_TSTInfo,
  id_sha256,
  MessageImprint,
  PKIStatus,
  SignedData,
  TimeStampReq,
  TimeStampResp,
  TSTInfo,
} from "pkijs";
import type { TokenCheck } from "../../domain/audit/timestamp.ts";
import { messageOf } from "../../domain/core/errors.ts";
import { singleLine } from "../../domain/core/text.ts";

/** The messages of RFC 3161. pkijs is large, so this file is imported only when it is needed. */

const TIME_STAMPING = "1.3.6.1.5.5.7.3.8";
/** The signed attributes that name the signer's certificate by its digest: ESSCertID and ESSCertIDv2. */
const SIGNING_CERTIFICATE = ["1.2.840.113549.1.9.16.2.12", "1.2.840.113549.1.9.16.2.47"];
const HASH_BY_LENGTH: Record<number, string> = { 20: "sha1", 28: "sha224", 32: "sha256", 48: "sha384", 64: "sha512" };

const imprintOf = (bytes: Buffer) => createHash("sha256").update(bytes).digest();
const own = (bytes: Uint8Array) => new Uint8Array(bytes).buffer;

/** A request for a token over these bytes, and the function that takes the token out of the answer to it. */
export function timestampRequest(stamped: Buffer): { body: Uint8Array<ArrayBuffer>; tokenIn(answer: Buffer): Buffer } {
  // With this first byte, the bytes are a positive integer in its shortest form.
  const nonce = new Integer({ valueHex: own(Buffer.concat([Buffer.of(0x40), randomBytes(8)])) });
  const messageImprint = new MessageImprint({
    hashAlgorithm: new AlgorithmIdentifier({ algorithmId: id_sha256, algorithmParams: new Null() }),
    hashedMessage: new OctetString({ valueHex: own(imprintOf(stamped)) }),
  });
  const request = new TimeStampReq({ version: 1, messageImprint, nonce, certReq: true });
  return {
    body: new Uint8Array(request.toSchema().toBER()),
    tokenIn(answer) {
      const { status, timeStampToken } = parsed("the answer is not an RFC 3161 response", () =>
        TimeStampResp.fromBER(own(answer)),
      );
      if (status.status > PKIStatus.grantedWithMods || !timeStampToken) {
        const reason = status.statusStrings?.map((text) => text.getValue()).join(" ");
        throw new Error(`the authority refused, with status ${status.status}${reason ? `: ${reason}` : ""}`);
      }
      const token = Buffer.from(timeStampToken.toSchema().toBER());
      if (opened(token).info.nonce?.toBigInt() !== nonce.toBigInt())
        throw new Error("the answer does not have the request's nonce");
      return token;
    },
  };
}

/** With no `trusted` certificates, the signer is whoever the token says. */
export async function checkToken(
  token: Buffer,
  stamped: Buffer,
  trusted: readonly X509Certificate[],
): ReturnType<TokenCheck> {
  const { signed, info } = opened(token);
  const { hashAlgorithm, hashedMessage } = info.messageImprint;
  if (hashAlgorithm.algorithmId !== id_sha256 || !imprintOf(stamped).equals(hashedMessage.valueBlock.valueHexView))
    throw new Error("its imprint is that of something else");
  const verify = (more: object) => signed.verify({ signer: 0, data: own(stamped), extendedMode: true, ...more });
  const { signatureVerified, signerCertificate } = await verify({}).catch((error) => {
    throw new Error(`its signature cannot be verified (${messageOf(error)})`);
  });
  if (!signatureVerified || !signerCertificate) throw new Error("its signature is wrong");
  const signer = new X509Certificate(Buffer.from(signerCertificate.toSchema().toBER()));
  const authority = singleLine(signer.subject?.replaceAll("\n", ", ") ?? signer.fingerprint256, 200);
  if (!isNamedIn(signed, signer)) throw new Error("its signature does not cover its certificate");
  if (!isForTimestamps(signerCertificate)) throw new Error(`the certificate of ${authority} is not one for timestamps`);
  if (info.genTime < signerCertificate.notBefore.value || info.genTime > signerCertificate.notAfter.value)
    throw new Error(`the certificate of ${authority} was not valid at ${info.genTime.toISOString()}`);
  if (trusted.length > 0 && !trusted.some(({ raw }) => raw.equals(signer.raw))) {
    // The chain is checked as of the token's own time, so a token outlives its certificate.
    const trustedCerts = trusted.map(({ raw }) => Certificate.fromBER(own(raw)));
    const chain = await verify({ checkChain: true, trustedCerts }).catch(() => undefined);
    if (!chain?.certificatePath.includes(signerCertificate))
      throw new Error(`the certificate of ${authority} does not lead to a trusted one`);
  }
  return { at: info.genTime.getTime(), authority, trusted: trusted.length > 0 };
}

function opened(token: Buffer): { signed: SignedData; info: TSTInfo } {
  return parsed("it is not an RFC 3161 token", () => {
    const signed = new SignedData({ schema: ContentInfo.fromBER(own(token)).content });
    const { eContentType, eContent } = signed.encapContentInfo;
    if (eContentType !== id_eContentType_TSTInfo || !eContent || signed.signerInfos.length !== 1)
      throw new Error("It is other signed data.");
    return { signed, info: TSTInfo.fromBER(eContent.getValue()) };
  });
}

function parsed<T>(otherwise: string, parse: () => T): T {
  try {
    return parse();
  } catch (cause) {
    throw new Error(otherwise, { cause });
  }
}

/** RFC 3161 asks that this be the certificate's only extended key usage, and critical. */
function isForTimestamps({ extensions = [] }: Certificate): boolean {
  const usage = extensions.find(({ extnID }) => extnID === id_ExtKeyUsage);
  const purposes = usage?.parsedValue instanceof ExtKeyUsage ? usage.parsedValue.keyPurposes : [];
  return Boolean(usage?.critical) && purposes.length === 1 && purposes[0] === TIME_STAMPING;
}

function isNamedIn({ signerInfos }: SignedData, { raw }: X509Certificate): boolean {
  const inside = (value: unknown) => (value instanceof Sequence ? value.valueBlock.value : []);
  const attribute = signerInfos[0]?.signedAttrs?.attributes.find(({ type }) => SIGNING_CERTIFICATE.includes(type));
  const [firstId] = inside(inside(attribute?.values[0])[0]);
  const digest = inside(firstId).find((part) => part instanceof OctetString)?.valueBlock.valueHexView;
  const hash = digest && HASH_BY_LENGTH[digest.length];
  return Boolean(hash && createHash(hash).update(raw).digest().equals(digest));
}
