import { DialogButton } from "../actions/buttons.tsx";
import { usePermissions, useQuery } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import { TaskVersionDocument, UpgradeDocument } from "../api/operations.ts";
import { Select } from "../components/fields.tsx";
import { Card, Notice } from "../components/page.tsx";

/** Shown while another version of the task's agent is deployed. */
export function OutdatedCard({ id, agent }: { id: string; agent: string }) {
  const maySteer = usePermissions()("steer");
  const task = useQuery(TaskVersionDocument, { id }).data?.task;
  if (!task?.outdated) return null;
  const { upgradeRefusal, upgradeStages: stages } = task;
  const refusal = stages.length === 0 && upgradeRefusal;
  return (
    <Card title="Outdated version" actions={!refusal && maySteer && <UpgradeButton id={id} stages={stages} />}>
      <div className="stack">
        <p>
          Another version of {agent} is deployed. This task keeps its own instructions, model and tools until it is
          upgraded.{!refusal && !maySteer && " An operator can upgrade it."}
        </p>
        {refusal && <Notice>{refusal}</Notice>}
      </div>
    </Card>
  );
}

function UpgradeButton({ id, stages }: { id: string; stages: string[] }) {
  return (
    <DialogButton
      id={`upgrade ${id}`}
      label="Upgrade"
      title="Upgrade this task"
      action={({ stage }) => request(UpgradeDocument, { id, stage }).then(() => "The task was upgraded.")}
    >
      <p>
        What is in flight finishes, and the next step uses the deployed version. A waiting call to a tool that this
        version lacks is refused. If the task paused itself over its model or its config, it goes on.
      </p>
      {stages.length > 0 && (
        <Select
          label="That version lacks the task's stage. Go on in"
          name="stage"
          options={Object.fromEntries(stages.map((name) => [name, name]))}
        />
      )}
    </DialogButton>
  );
}
