import { useQuery } from "../api/hooks.ts";
import { EventDetailDocument, RequestAtDocument } from "../api/operations.ts";
import { CallLink } from "../calls/call.tsx";
import { ModelRequest } from "../components/model-request.tsx";
import { Card, Empty, Loaded } from "../components/page.tsx";
import { Facts, Fields, Time, Value } from "../components/values.tsx";

export function EventAt({ id, revision }: { id: string; revision: number }) {
  return (
    <Loaded
      query={useQuery(EventDetailDocument, { id, at: revision, after: revision - 1 }, { fixed: true, keep: true })}
    >
      {({ task }) =>
        task?.events.nodes.map(
          ({ type, sentence, at, actor, onBehalfOf, data, content, erased, hash, revision: shown }) => {
            const { call } = data as { call?: string };
            return (
              <Card
                key={shown}
                title={`Revision ${shown}: ${sentence}`}
                actions={call && <CallLink id={`${id}.${call}`}>Why this call</CallLink>}
              >
                <div className="stack">
                  <Facts
                    of={{
                      When: <Time at={at} />,
                      By: onBehalfOf ? `${onBehalfOf}, through ${actor}` : actor,
                      Type: <code>{type}</code>,
                      Hash: <code>{hash}</code>,
                    }}
                  />
                  {erased && <Empty>Its content has been erased.</Empty>}
                  {/^(Model|Summary)Requested$/.test(type) ? (
                    <RequestAt id={id} revision={shown} />
                  ) : (
                    content !== null && <Fields of={content} />
                  )}
                  <details>
                    <summary>Data</summary>
                    <Value of={data} />
                  </details>
                </div>
              </Card>
            );
          },
        )
      }
    </Loaded>
  );
}

function RequestAt(variables: { id: string; revision: number }) {
  return (
    <Loaded query={useQuery(RequestAtDocument, variables, { fixed: true })}>
      {({ task }) => <ModelRequest of={task?.modelRequest} />}
    </Loaded>
  );
}
