import { useParams } from "wouter";
import { usePermissions, useQuery } from "../api/hooks.ts";
import { WhyDocument } from "../api/operations.ts";
import { ERASED } from "../components/format.ts";
import { ModelRequest } from "../components/model-request.tsx";
import { Card, Loaded, Page } from "../components/page.tsx";
import { Badge, Facts, Fields, Value } from "../components/values.tsx";
import { GoalLink } from "../inbox/decisions.tsx";
import { EventTable } from "./audit.tsx";
import { Verify } from "./cards.tsx";

export function Why() {
  const { id = "" } = useParams();
  const may = usePermissions();
  return (
    <Loaded query={useQuery(WhyDocument, { id })}>
      {({ why: { call, causes, agentVersion, memories, request: sent, reply, events } }) => (
        <Page
          title={`Why ${call.tool} was called`}
          about={
            <>
              <Badge of={call.status} />
              {call.effect && <Badge of={call.effect} />}
              <GoalLink {...call.task} />
            </>
          }
        >
          <div className="stack">
            <Card title="1. What started it">
              <EventTable events={causes} />
            </Card>
            <Card title="2. What the model was shown">
              <div className="stack">
                <Facts
                  of={{
                    Agent: (
                      <>
                        {call.task.agent}, version <code>{agentVersion.slice(0, 12)}</code>
                      </>
                    ),
                    Memories: <Recalled of={memories as RecalledMemory[]} />,
                  }}
                />
                <details>
                  <summary>The request</summary>
                  <ModelRequest of={sent} />
                </details>
              </div>
            </Card>
            <Card title="3. What it asked for">
              <Fields of={call.requestedArguments ?? call.arguments ?? ERASED} />
            </Card>
            {call.edits.map((edit) => (
              <Card key={JSON.stringify(edit)} title={`What ${edit.onBehalfOf ?? edit.actor} changed it to`}>
                <Fields of={edit.arguments ?? ERASED} />
              </Card>
            ))}
            <Card title="4. Who allowed it, and what happened">
              <div className="stack">
                <EventTable events={[reply, ...events]} />
                <Facts of={{ Result: call.result !== null && <Value of={call.result} />, Error: call.error }} />
              </div>
            </Card>
            {may("audit") && <Verify id={call.task.id} />}
          </div>
        </Page>
      )}
    </Loaded>
  );
}

type RecalledMemory = { id: string; key?: string; text?: string };

function Recalled({ of }: { of: RecalledMemory[] }) {
  if (of.length === 0) return "None";
  return of.map(({ id, key, text }) => (
    <p key={id}>
      {key && <b>{key}: </b>}
      {text ?? ERASED}
    </p>
  ));
}
