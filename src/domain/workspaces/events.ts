import { z } from "zod";
import { json } from "../core/json.ts";
import { counted } from "../core/text.ts";
import { blobPointer } from "../log/content.ts";
import { eventType, explanation, noContent } from "../log/event-type.ts";

const entrySchema = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("file"), blob: blobPointer, bytes: z.int(), executable: z.boolean() }),
  z.object({ kind: z.literal("link"), target: z.string() }),
  z.object({ kind: z.literal("folder") }),
]);

export type FileEntry = z.infer<typeof entrySchema>;

const leftOutSchema = z.object({
  path: z.string(),
  bytes: z.int(),
  /** The limit that the file exceeded, or null if it could not be read. */
  limit: z.enum(["workspaceFileBytes", "workspaceBytes", "workspaceFiles"]).nullable(),
  /** The machine and the folder that still have the file. */
  keptIn: z.string(),
  /** Whether the task has since gone on in a folder without it. */
  missing: z.boolean(),
});

export type LeftOutFile = z.infer<typeof leftOutSchema>;

const variables = z.record(z.string(), z.string().nullable());

/** `variables` are those that differ from a new shell's; null for one that was unset. */
const shellStateSchema = z.object({ directory: z.string(), variables });

const environmentSchema = shellStateSchema.extend({
  branch: z.string().nullable(),
  setup: z.string().nullable(),
  background: z.array(shellStateSchema.extend({ job: z.int(), command: z.string(), restart: z.boolean() })),
});

export type ShellEnvironment = z.infer<typeof environmentSchema>;

/** What has changed since the previous snapshot. A null entry is a path that is gone. */
const changeSchema = z.object({
  files: z.array(z.tuple([z.string(), entrySchema.nullable()])),
  environment: environmentSchema.optional(),
  leftOut: z.array(leftOutSchema).optional(),
  /** What the agent's `snapshot` hook gave. */
  custom: json.optional(),
});

export type SnapshotChange = z.infer<typeof changeSchema>;

export const workspaceEvents = {
  /** Logged once for each claim that needs the workspace. */
  WorkspaceOpened: eventType(z.object({ found: z.enum(["created", "kept", "rebuilt"]) }), noContent, {
    says: ({ found }) =>
      `The workspace was ${{ created: "created", kept: "opened", rebuilt: "rebuilt from its snapshot" }[found]}.`,
    housekeeping: true,
  }),
  /** `base` is the id of the snapshot before. `skipped` counts the files that a limit kept out. */
  WorkspaceSnapshotted: eventType(
    z.object({ id: z.string(), base: z.string().nullable(), skipped: z.int() }),
    changeSchema,
    {
      says: () => "A snapshot of the workspace was taken.",
      derived: true,
      unsearched: true,
      redactedWhenShown: true,
      housekeeping: true,
      accompaniesOutcome: true,
      blobs: ({ files }) => files.flatMap(([, entry]) => (entry?.kind === "file" ? entry.blob : [])),
    },
  ),
  /** Lists a snapshot's changed paths for the state bar. It is small, so that a fold need not decrypt the snapshot. */
  FilesChanged: eventType(
    z.object({ count: z.int() }),
    z.object({
      paths: z.array(z.string()),
      /** A line for each of the first files that are left out, when those have changed. */
      leftOut: z.array(z.string()).optional(),
    }),
    {
      says: ({ count }) => `${counted(count, "file")} changed.`,
      minor: true,
      quotedInState: true,
      accompaniesOutcome: true,
    },
  ),
  /** A check would run a command unconfined. The task pauses, and whoever resumes it allows that for this answer. */
  ChecksHeld: eventType(z.object({}), noContent, {
    says: () => "A check would run a command outside the sandbox, so it waits for a person.",
  }),
  WorkspaceDrifted: eventType(z.object({ count: z.int() }), explanation, {
    says: ({ count }) => `${counted(count, "file")} changed outside the task.`,
    modelCan: "read",
    logLevel: "warn",
  }),
};
