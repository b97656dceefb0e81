import { errorCode, hasErrorCode } from "../../core/setup-error.ts";

/**
 * The driver verifies the certificate in each of these modes, and warns that its next version will not.
 * Naming the strict mode keeps an upgrade from turning verification off.
 */
export function withStrictSslMode(url: string): string {
  if (/[?&]uselibpqcompat=true/.test(url)) return url;
  return url.replace(/([?&]sslmode=)(prefer|require|verify-ca)(?=&|$)/, "$1verify-full");
}

const UNKNOWN_ISSUER = /SELF_SIGNED_CERT|UNABLE_TO_VERIFY_LEAF_SIGNATURE|UNABLE_TO_GET_ISSUER_CERT/;

/** What to do about a certificate that was refused, if that is the error. `setting` holds the address. */
export function certificateRemedy(error: unknown, setting: string): string | undefined {
  if (hasErrorCode(error, UNKNOWN_ISSUER))
    return `Add sslrootcert=<file> to ${setting}, with the server's certificate or that of its authority. To encrypt without checking who answers, use sslmode=no-verify.`;
  if (errorCode(error) === "ERR_TLS_CERT_ALTNAME_INVALID")
    return `Use a host name that is in the certificate. To check only who signed it, put uselibpqcompat=true&sslmode=verify-ca beside sslrootcert in ${setting}.`;
  return undefined;
}
