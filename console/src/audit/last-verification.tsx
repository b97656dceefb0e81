import { useQuery } from "../api/hooks.ts";
import {
  LastProofDocument,
  type LastProofQuery,
  type StampFragment,
  type VerifiedFragment,
} from "../api/operations.ts";
import { counted } from "../components/format.ts";
import { Card, Loaded } from "../components/page.tsx";
import { Time } from "../components/values.tsx";

const EVERY_MS = 10_000;

export function LastVerification() {
  return (
    <Card title="Last verification">
      <Loaded query={useQuery(LastProofDocument, {}, { fixed: true, everyMs: EVERY_MS })}>
        {({ lastVerification, nextVerificationAt, timestamp }) => (
          <div className="stack">
            {lastVerification && <Result of={lastVerification} />}
            {nextVerificationAt ? (
              <p className="muted">
                {lastVerification ? "Next verification" : "None has run yet. First verification"}:{" "}
                <Time at={nextVerificationAt} />.
              </p>
            ) : (
              <p className="muted">
                No verification is scheduled. <code>audit.verify</code> in the config schedules one.
              </p>
            )}
            {timestamp ? (
              <Stamp of={timestamp} />
            ) : (
              <p className="muted">
                No seal has a timestamp. <code>audit.seals.timestamp</code> names the authority that gives them.
              </p>
            )}
          </div>
        )}
      </Loaded>
    </Card>
  );
}

function Result({ of }: { of: NonNullable<LastProofQuery["lastVerification"]> }) {
  const { ok, finishedAt, newEvents, oldEvents, segments, problems } = of;
  return (
    <div className={`notice ${ok ? "good" : "bad"}`}>
      {ok ? "Passed" : "Failed"} <Time at={finishedAt} />. It checked {counted(newEvents, "new event")},{" "}
      {counted(oldEvents, "older event")} and {counted(segments, "archive segment")}.
      <Problems of={problems} />
    </div>
  );
}

export function Problems({ of }: { of: VerifiedFragment["problems"] }) {
  return of.map(({ stream, revision, message }) => (
    <p key={`${stream} ${message}`}>
      {stream && `${stream}${revision === null ? "" : `, revision ${revision}`}: `}
      {message}
    </p>
  ));
}

export function Stamp({ of: { seal, at, authority, trusted } }: { of: StampFragment }) {
  return (
    <p>
      Seal {seal} was timestamped <Time at={at} /> by {authority}, which vouches for all seals before it too.{" "}
      {trusted ? "Its certificate is trusted." : "That authority's identity was not checked."}
    </p>
  );
}
