import DataLoader from "dataloader";
import { ArchiveResolver, TaskArchiveFields } from "../../api/archive/resolver.ts";
import { ARCHIVE_STREAM } from "../../domain/archive/events.ts";
import { ownerStream } from "../../domain/log/streams.ts";
import type { Task } from "../../domain/task/task.ts";
import { postgresArchiveWork } from "../../infra/stores/postgres/archive-work.ts";
import type { ArchiveAudit } from "../../runtime/archive/audit.ts";
import { ArchiveKeeper } from "../../runtime/archive/keeper.ts";
import { ownerStreams } from "../../runtime/audit/eraser.ts";
import { ArchiveUnavailableError } from "../../runtime/log/archive-error.ts";
import type { AppFeature } from "../core/feature.ts";

declare module "../../api/core/services.ts" {
  interface WholeLog {
    archiveAudit: ArchiveAudit;
  }
}

declare module "../core/feature.ts" {
  interface Wiring {
    /** Whether live work will need this task, although it has ended. It is then neither archived nor disposed of. */
    keepsHot?(task: Task): Promise<boolean>;
  }
}

export const archiveApp: AppFeature = {
  resolvers: [ArchiveResolver, TaskArchiveFields],

  start(app, teardown) {
    const { tiers, readModels } = app;
    const { directory, archiveLog, files } = tiers;
    const { signer } = app.keyring;
    const owners = ownerStreams(app);
    const keeper = new ArchiveKeeper({
      ...app,
      ...tiers,
      signer,
      keepsHot: async (task) => (await Promise.all(app.wirings.map((each) => each.keepsHot?.(task)))).includes(true),
      isHeld: async (ref) => (await owners.load(ownerStream(ref)))?.held === true,
      work: postgresArchiveWork(app.sql),
      seal: () => app.wholeLog.sealer.seal(),
      projected: () => Promise.all(readModels.projections.map((each) => readModels.reachHead(each))),
    });
    teardown.add(() => keeper.stop());
    const archiveAudit: ArchiveAudit = {
      segments: () => archiveLog.segments(),
      segmentOf: async (stream) => (await directory.pieceAt({ stream, revision: 0 }))?.segment,
      disposalOf: (stream) => archiveLog.disposalOf(stream),
      check: async (segment) =>
        files
          .reader(app.deployment().archive?.objects)
          .check(segment, await signer.all())
          .then(
            () => undefined,
            async (error) => {
              if (!(error instanceof ArchiveUnavailableError)) throw error;
              // It may have been disposed of since it was listed.
              await archiveLog.catchUp();
              if (await directory.isDisposed(segment.segment)) return undefined;
              return { stream: ARCHIVE_STREAM, revision: null, message: error.message.replace(/\.$/, "") };
            },
          ),
    };
    const archived = new DataLoader(
      async (streams: readonly string[]) => {
        const found = await directory.archivedUpTo(streams);
        return streams.map((stream) => found.has(stream));
      },
      { cache: false },
    );
    const services = {
      isArchived: (stream: string) => archived.load(stream),
    };
    return {
      bind: () => ({ services, jobs: () => keeper.jobs() }),
      wholeLog: { archiveAudit, archive: { run: (actor) => keeper.run(actor), totals: () => directory.totals() } },
    };
  },
};
