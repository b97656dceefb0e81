import { useLocation } from "wouter";
import { useAgents, usePermissions, useQuery, useUrlState } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import type { TaskFilter, TasksQuery } from "../api/operations.ts";
import { StartDocument, TasksDocument } from "../api/operations.ts";
import { DialogButton } from "../components/buttons.tsx";
import { ERASED, jsonFrom, usd } from "../components/format.ts";
import type { Submit } from "../components/forms.tsx";
import { Field, Filters, Select, TextArea } from "../components/forms.tsx";
import { Loaded, Page } from "../components/page.tsx";
import { Pager, Table } from "../components/table.tsx";
import { Badge, TaskLink, TaskStatus, Time } from "../components/values.tsx";

export function Tasks() {
  const [{ agent, status, kind, subject, trigger, after }] = useUrlState();
  const [may, agents] = [usePermissions(), useAgents()];
  const filter = { agent, subject, trigger, status: status && [status], kind: kind && [kind] } as TaskFilter;
  const inspect = may("inspect");
  const query = useQuery(TasksDocument, { filter, after, inspect });
  const isFiltered = Object.values(filter).some(Boolean);
  return (
    <Page
      title="Tasks"
      about={trigger && `Started by the trigger ${trigger}`}
      actions={may("converse") && <StartTask />}
    >
      <Filters submit="Filter">
        <Select label="Agent" name="agent" any="Any" options={agents} defaultValue={agent} />
        <Select
          label="Status"
          name="status"
          any="Any"
          defaultValue={status}
          options={["QUEUED", "RUNNING", "WAITING", "PAUSED", "COMPLETED", "FAILED", "CANCELLED"]}
        />
        {inspect && (
          <Select
            label="Kind"
            name="kind"
            any="Any"
            defaultValue={kind}
            options={["REAL", "REHEARSAL", "IMPORTED", "MEMORY"]}
          />
        )}
        {inspect && <Field label="Subject" name="subject" defaultValue={subject} />}
      </Filters>
      <Loaded query={query}>
        {({ tasks }) => (
          <>
            <Table<TasksQuery["tasks"]["nodes"][number]>
              rows={tasks.nodes}
              wide="goal"
              empty={isFiltered ? "No task matches these filters." : "No task has been started."}
              columns={{
                goal: (task) => (
                  <TaskLink id={task.id}>
                    <span className="clamp">{task.goal?.slice(0, 300) ?? ERASED}</span>
                  </TaskLink>
                ),
                status: (task) => (
                  <>
                    <TaskStatus task={task} /> {task.kind && task.kind !== "REAL" && <Badge of={task.kind} />}
                  </>
                ),
                agent: (task) => task.agent,
                ...(inspect && {
                  steps: (task) => task.usage?.steps,
                  cost: (task) => usd(task.usage?.costUsd ?? null),
                }),
                updated: (task) => <Time at={task.updatedAt} />,
              }}
            />
            <Pager page={tasks} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function StartTask() {
  const [, navigate] = useLocation();
  const [may, agents] = [usePermissions(), useAgents()];
  const start: Submit = async ({ agent = "", goal = "", subject, context, conversation }, idempotencyKey) => {
    const input = {
      agent,
      goal,
      subject,
      context: jsonFrom("The context", context),
      conversation: Boolean(conversation),
      idempotencyKey,
    };
    navigate(`/tasks/${(await request(StartDocument, { input })).startTask.id}`);
  };
  return (
    <DialogButton label="Start a task" submit="Start" primary action={start}>
      <Select label="Agent" name="agent" options={agents} required />
      <TextArea label="Goal" name="goal" required />
      {may("steer") && <Field label="Subject (optional)" name="subject" placeholder="The end user that it is about" />}
      {may("steer") && <Field label="Context for tools (optional JSON)" name="context" />}
      <Field label="Wait for another message after each reply" name="conversation" type="checkbox" />
    </DialogButton>
  );
}
