import { createCipheriv, createDecipheriv } from "node:crypto";

export const IV_BYTES = 12;
const TAG_BYTES = 16;

export interface EncryptionKey {
  id: string;
  secret: Buffer;
}

/** Encrypts with AES-256-GCM, laid out as IV, ciphertext, tag. The result decrypts only with the same `boundTo`. */
export function encrypt(secret: Buffer, iv: Buffer, boundTo: string, plain: Buffer): Buffer {
  const cipher = createCipheriv("aes-256-gcm", secret, iv).setAAD(Buffer.from(boundTo));
  return Buffer.concat([iv, cipher.update(plain), cipher.final(), cipher.getAuthTag()]);
}

/** Undefined when the key is wrong or the bytes were changed. */
export function decrypt(secret: Buffer, boundTo: string, encrypted: Buffer): Buffer | undefined {
  try {
    const decipher = createDecipheriv("aes-256-gcm", secret, encrypted.subarray(0, IV_BYTES), {
      authTagLength: TAG_BYTES,
    });
    decipher.setAAD(Buffer.from(boundTo)).setAuthTag(encrypted.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(encrypted.subarray(IV_BYTES, -TAG_BYTES)), decipher.final()]);
  } catch {
    return undefined;
  }
}
