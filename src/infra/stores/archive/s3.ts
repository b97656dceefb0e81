import { hash } from "node:crypto";
import type * as Sdk from "@aws-sdk/client-s3";
import type { ArchiveLocation, ObjectStore } from "../../../runtime/archive/ports.ts";
import { findOptional, loadOptional } from "../../core/optional.ts";

const CONNECT_MS = 3000;
const SILENCE_MS = 10_000;
/** A read has someone waiting for it, and the SDK's own limits end once the headers have come. */
const READ_MS = 10_000;
const TRANSFER_MS = 120_000;

export const BUCKET_ADDRESS = /^s3:\/\/([a-z\d][\w.-]+)(?:\/(.*))?$/i;

const unlocked = (bucket: string, cause?: unknown) =>
  new Error(`the bucket ${bucket} does not take a lock. It must have Object Lock turned on`, { cause });

export function s3Store({ to, endpoint, region, project }: ArchiveLocation): ObjectStore {
  const [, Bucket = "", path = ""] = BUCKET_ADDRESS.exec(to) ?? [];
  const prefix = path.replace(/[^/]$/, "$&/");
  const found = findOptional("@aws-sdk/client-s3", "An archive in S3", project);
  let opened: { sdk: typeof Sdk; client: Sdk.S3 } | undefined;
  const s3 = () => {
    const sdk = opened?.sdk ?? loadOptional<typeof Sdk>(found);
    opened ??= {
      sdk,
      client: new sdk.S3({
        endpoint,
        // Servers other than AWS mostly have no regions, and no host for each bucket.
        region: region ?? (endpoint ? process.env.AWS_REGION || "us-east-1" : undefined),
        forcePathStyle: endpoint !== undefined,
        followRegionRedirects: true,
        // Not every server knows the newer checksums. Each object is sent with its MD5, and read back.
        requestChecksumCalculation: "WHEN_REQUIRED",
        responseChecksumValidation: "WHEN_REQUIRED",
        requestHandler: { connectionTimeout: CONNECT_MS, socketTimeout: SILENCE_MS },
      }),
    };
    return opened.client;
  };
  const within = (ms: number) => ({ abortSignal: AbortSignal.timeout(ms) });
  return {
    label: to,
    prepare: s3,

    async put(name, Body, lockUntil) {
      const object = { Bucket, Key: prefix + name };
      const lock = lockUntil && {
        ObjectLockMode: "COMPLIANCE" as const,
        ObjectLockRetainUntilDate: new Date(lockUntil),
      };
      await s3()
        .putObject({ ...object, ...lock, Body, ContentMD5: hash("md5", Body, "base64") }, within(TRANSFER_MS))
        .catch((error) => {
          throw lock && error?.name === "InvalidRequest" ? unlocked(Bucket, error) : error;
        });
      // A server that does not know Object Lock may take the object and ignore the headers.
      if (lock && !(await s3().headObject(object, within(READ_MS))).ObjectLockRetainUntilDate) throw unlocked(Bucket);
    },

    async get(name, range) {
      const Range = range && `bytes=${range.offset}-${range.offset + range.length - 1}`;
      const options = within(range ? READ_MS : TRANSFER_MS);
      try {
        const { Body } = await s3().getObject({ Bucket, Key: prefix + name, Range }, options);
        return Buffer.from((await Body?.transformToByteArray()) ?? []);
      } catch (error) {
        const kind = error instanceof Error ? error.name : "";
        if (kind === "NoSuchKey") return undefined;
        if (kind === "InvalidRange") return Buffer.alloc(0);
        throw options.abortSignal.aborted ? new Error("the object store did not answer in time") : error;
      }
    },

    async removeFolder(folder) {
      // In a bucket with versions, a plain delete would only hide the bytes.
      for (let more = true; more; ) {
        const listed = await s3().listObjectVersions({ Bucket, Prefix: prefix + folder }, within(READ_MS));
        for (const { Key, VersionId } of [...(listed.Versions ?? []), ...(listed.DeleteMarkers ?? [])])
          await s3().deleteObject({ Bucket, Key, VersionId }, within(READ_MS));
        more = listed.IsTruncated === true;
      }
    },
  };
}
