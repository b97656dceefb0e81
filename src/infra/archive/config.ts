import { resolve } from "node:path";
import { z } from "zod";
import { period } from "../../domain/archive/period.ts";
import type { ArchiveLocation, ObjectStore } from "../../runtime/archive/ports.ts";
import type { ConfigFeature } from "../config/feature.ts";
import { httpUrl, section } from "../core/config-fields.ts";
import { folderStore } from "../stores/archive/folder.ts";
import { BUCKET_ADDRESS, s3Store } from "../stores/archive/s3.ts";

const isBucket = (to: string) => BUCKET_ADDRESS.test(to);

const archiveSchema = section({
  to: z
    .string()
    .trim()
    .min(1)
    .refine(
      (to) => isBucket(to) || !/^(\w{2,}:\/|s3:|~)/i.test(to),
      'expected "s3://bucket/prefix" or the path of a folder',
    ),
  after: period.prefault("30d"),
  endpoint: httpUrl.optional(),
  region: z.string().min(1).optional(),
  lock: z.boolean().default(false),
});

const sections = { archive: archiveSchema.optional() };
type OwnSections = typeof sections;

declare module "../config/schema.ts" {
  interface Sections extends OwnSections {}
}

export const objectStoreAt = (location: ArchiveLocation): ObjectStore =>
  isBucket(location.to) ? s3Store(location) : folderStore(location.to);

export const archiveConfig: ConfigFeature = {
  sections,
  problems({ archive, audit: { keep, disposeAfter } }) {
    const onlyForBuckets = archive && !isBucket(archive.to) ? (["endpoint", "region", "lock"] as const) : [];
    return [
      ...onlyForBuckets.map(
        (key) => archive?.[key] && `archive.${key}: this needs a bucket, and archive.to is a folder`,
      ),
      archive?.lock && !keep && "archive.lock: set audit.keep, which says for how long objects are locked",
      disposeAfter && !archive && "audit.disposeAfter: only archived events are disposed of, so set archive.to",
      disposeAfter &&
        keep &&
        disposeAfter.ms < keep.ms &&
        `audit.disposeAfter: "${disposeAfter.text}" is shorter than audit.keep, which is "${keep.text}"`,
    ].filter((problem) => typeof problem === "string");
  },
  deploy({ settings: { archive, audit }, folder, each }) {
    const built = each(
      () => "archive.to",
      archive ? { archive } : {},
      ({ to, endpoint, region, after, lock }) => {
        const location = { to: isBucket(to) ? to : resolve(folder, to), endpoint, region, project: folder };
        return { objects: objectStoreAt(location), location, after, lock };
      },
    );
    return { archive: built.get("archive"), retention: { keep: audit.keep, disposeAfter: audit.disposeAfter } };
  },
};
