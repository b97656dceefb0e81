import { useContext } from "react";
import { useLocation } from "wouter";
import { DialogButton } from "../actions/buttons.tsx";
import type { Submit } from "../actions/form.tsx";
import {
  CallerContext,
  useAgents,
  usePermissions,
  useQuery,
  useShowsAllTenants,
  useUrlState,
  type Values,
} from "../api/hooks.ts";
import { request } from "../api/http.ts";
import { DamageDocument, StartDocument, type TaskFilter, TasksDocument, type TasksQuery } from "../api/operations.ts";
import { Attach, attachedIn } from "../attachments/attach.tsx";
import { BulkButton } from "../bulk/start.tsx";
import { Checkbox, Field, inWords, Select, TextArea, TypedContext } from "../components/fields.tsx";
import { Filtered } from "../components/filters.tsx";
import { counted, jsonFrom, usd } from "../components/format.ts";
import { Loaded, Notice, Page } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Table, tenantColumn } from "../components/table.tsx";
import { GoalLink, KINDS, TaskLink, TaskStatus, Time, WAITS } from "../components/values.tsx";

const STATUSES = inWords(["QUEUED", "RUNNING", "WAITING", "PAUSED", "COMPLETED", "FAILED", "CANCELLED"]);

const CAUSES = inWords(
  `model repetition crashes context workspace config replay
  refusal length verification steps divergence noAnswer input code waits`.split(/\s+/),
);

function filterFrom({ status, kind, updatedSince: day, ...names }: Values): TaskFilter {
  const updatedSince = day && `${day}T00:00:00Z`;
  return { ...names, status: status && [status], kind: kind && [kind], updatedSince } as TaskFilter;
}

export function Tasks() {
  const [{ trigger, agentVersion }] = useUrlState();
  const [may, agents] = [usePermissions(), useAgents()];
  const inspect = may("inspect");
  return (
    <Page title="Tasks" actions={may("converse") && <StartTask />}>
      {inspect && <DamagedTasks />}
      <Filtered
        submit="Filter"
        beside={(_apply, applied) => may("steer") && applied && <BulkButton filter={filterFrom(applied)} />}
        filters={{
          agent: { label: "Agent", any: "Any", options: agents, open: true },
          status: { label: "Status", any: "Any", options: STATUSES },
          kind: inspect && { label: "Kind", any: "Any", options: KINDS },
          subject: inspect && { label: "Subject" },
          waitingFor: { label: "Waiting for", any: "Any", options: WAITS },
          cause: inspect && { label: "Cause", any: "Any", options: CAUSES },
          updatedSince: { label: "Updated since (UTC)", type: "date" },
          trigger: Boolean(trigger) && { label: "Trigger" },
          agentVersion: inspect && Boolean(agentVersion) && { label: "Agent version" },
        }}
      >
        {(values) => <TaskList filter={filterFrom(values)} />}
      </Filtered>
    </Page>
  );
}

/** Lists leave these out, so this is the way to them. */
function DamagedTasks() {
  const damaged = useQuery(DamageDocument, {}).data?.damagedStreams;
  if (!damaged?.totalCount) return null;
  return (
    <Notice tone="bad">
      Lists leave out {counted(damaged.totalCount, "damaged stream")}:{" "}
      <span className="badges">
        {damaged.nodes.map(({ stream, taskId }) =>
          taskId ? <TaskLink key={stream} id={taskId} /> : <code key={stream}>{stream}</code>,
        )}
      </span>
    </Notice>
  );
}

export function TaskList({ filter }: { filter: TaskFilter }) {
  const inspect = usePermissions()("inspect");
  const paging = usePaging();
  const showsTenants = useShowsAllTenants();
  const isFiltered = Object.values(filter).some(Boolean);
  return (
    <Loaded query={useQuery(TasksDocument, { filter, ...paging.cursors, inspect })}>
      {({ tasks }) => (
        <>
          <Table<TasksQuery["tasks"]["nodes"][number]>
            rows={tasks.nodes}
            wide="goal"
            empty={isFiltered ? "No task matches these filters." : "No task has been started."}
            columns={{
              goal: (task) => <GoalLink {...task} />,
              status: (task) => <TaskStatus task={task} />,
              agent: (task) => task.agent,
              ...tenantColumn(showsTenants, tasks.nodes, ({ tenant }) => tenant),
              ...(inspect && {
                steps: (task) => task.usage?.steps,
                cost: (task) => usd(task.usage?.costUsd ?? null),
              }),
              updated: (task) => <Time at={task.updatedAt} />,
            }}
          />
          <Pager page={tasks} paging={paging} />
        </>
      )}
    </Loaded>
  );
}

function GoalField() {
  const { attachments, input } = useContext(TypedContext).typed;
  return <TextArea label="Goal" name="goal" required={!attachments && !input} />;
}

function StartTask() {
  const [, navigate] = useLocation();
  const [may, { agents }] = [usePermissions(), useContext(CallerContext)];
  const start: Submit = async (
    { agent = "", goal = "", input: data, subject, context, conversation },
    { key, typed },
  ) => {
    const input = {
      agent,
      goal,
      input: jsonFrom("The input", data),
      attachments: attachedIn(typed),
      subject,
      context: jsonFrom("The context", context),
      conversation: Boolean(conversation),
      idempotencyKey: key(),
    };
    navigate(`/tasks/${(await request(StartDocument, { input })).startTask.id}`);
    return undefined;
  };
  return (
    <DialogButton id="start" label="Start a task" submit="Start" primary action={start}>
      <Select label="Agent" name="agent" options={agents} required />
      <GoalField />
      <Field label="Input for a workflow (optional JSON)" name="input" />
      <Attach />
      {may("steer") && <Field label="Subject (optional)" name="subject" placeholder="The end user that it is about" />}
      {may("steer") && <Field label="Context for tools (optional JSON)" name="context" />}
      <Checkbox label="Wait for another message after each reply" name="conversation" />
    </DialogButton>
  );
}
