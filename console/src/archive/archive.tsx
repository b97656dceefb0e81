import { DialogButton } from "../actions/buttons.tsx";
import { usePermissions, useQuery } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import { ArchiveDocument, ArchiveLogDocument, RetentionDocument } from "../api/operations.ts";
import { counted, sizeText } from "../components/format.ts";
import { Card, Loaded } from "../components/page.tsx";
import { Facts, Time } from "../components/values.tsx";

const EVERY_MS = 30_000;

async function archiveNow(): Promise<string> {
  const { streams, events, disposedSegments, skipped } = (await request(ArchiveLogDocument, {})).archiveLog;
  return [
    streams === 0 ? "Nothing is old enough." : `Archived ${counted(events, "event")} of ${counted(streams, "stream")}.`,
    ...(disposedSegments > 0 ? [`Disposed of ${counted(disposedSegments, "segment")}.`] : []),
    ...(skipped > 0 ? [`Passed over ${counted(skipped, "item")}, which the server's log names.`] : []),
  ].join(" ");
}

export function Archive() {
  const [may, query] = [usePermissions(), useQuery(ArchiveDocument, {}, { everyMs: EVERY_MS })];
  const action = may("administer") && query.data?.archive.to && (
    <DialogButton id="archive" label="Archive now" action={archiveNow}>
      <p>This moves all that is old enough to the archive, and deletes the segments whose time is up.</p>
    </DialogButton>
  );
  return (
    <Card title="Archive" actions={action}>
      <Loaded query={query}>
        {({ archive: { to, after, lock, segments, events, bytes, oldestAt, disposedSegments, disposedEvents } }) => (
          <Facts
            of={{
              Location: to ? <code>{to}</code> : "None is configured",
              "Archived after": after,
              "Object Lock": lock && "On",
              Holds:
                (to || segments > 0) &&
                `${counted(events, "event")} in ${counted(segments, "segment")}, ${sizeText(bytes)}`,
              "Oldest segment": oldestAt && <Time at={oldestAt} />,
              "Disposed of":
                disposedSegments > 0 &&
                `${counted(disposedEvents, "event")} in ${counted(disposedSegments, "segment")}`,
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}

export function Retention() {
  return (
    <Card title="Retention">
      <Loaded query={useQuery(RetentionDocument, {}, { everyMs: EVERY_MS })}>
        {({ retention: { keep, disposeAfter, eraseIdleAfter } }) => (
          <Facts
            of={{
              "Kept for at least": keep ?? "No floor is set",
              "Disposed of after": disposeAfter ?? "Never",
              "Idle subjects erased after": eraseIdleAfter ?? "Never",
            }}
          />
        )}
      </Loaded>
    </Card>
  );
}
