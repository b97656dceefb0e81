import type { ReactNode } from "react";
import { DialogButton } from "../actions/buttons.tsx";
import type { Submit } from "../actions/form.tsx";
import { usePermissions } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import type { SpendingFragment, WaitingFragment } from "../api/operations.ts";
import { RaiseDocument, ResumeDocument } from "../api/operations.ts";
import { Field, TextArea } from "../components/fields.tsx";
import { ERASED } from "../components/format.ts";
import { Markdown } from "../components/markdown.tsx";
import { Card, Notice } from "../components/page.tsx";
import { Badge, Facts, KindBadge, Time, taskFacts } from "../components/values.tsx";
import { send } from "../tasks/composer.tsx";
import { Budget, measuresOf } from "../tasks/state.tsx";

export type WaitingTask = WaitingFragment & SpendingFragment;

function TaskCard({ title, task, children }: { title: string; task: WaitingTask; children: ReactNode }) {
  return (
    <Card
      title={title}
      actions={
        <>
          {task.status === "PAUSED" && !title.startsWith("Paused") && <Badge of="PAUSED">The task is paused</Badge>}
          <KindBadge of={task.kind} />
        </>
      }
    >
      <div className="stack">
        <Facts of={taskFacts(task)} />
        {children}
      </div>
    </Card>
  );
}

const Offer = ({ when, otherwise, children }: { when: boolean; otherwise: string; children: ReactNode }) =>
  when ? <div className="actions decide">{children}</div> : <p className="muted">{otherwise}</p>;

export function QuestionCard({ task }: { task: WaitingTask }) {
  const { id, questionRevision } = task;
  const question = <Markdown text={task.question ?? ERASED} />;
  return (
    <TaskCard title="Waiting for an answer" task={task}>
      {question}
      <Offer when={task.actions.includes("MESSAGE")} otherwise="An operator can answer this.">
        <DialogButton
          id={`answer ${id} ${questionRevision}`}
          label="Answer"
          submit="Send"
          primary
          action={({ text = "" }, { key }) =>
            send({ id, text, key: key(), question: questionRevision }).then(() => "Your answer was sent.")
          }
        >
          <Facts of={taskFacts(task)} />
          {question}
          <TextArea label="Your answer" name="text" required />
        </DialogButton>
      </Offer>
    </TaskCard>
  );
}

export function PausedCard({ task, title = "Paused itself" }: { task: WaitingTask; title?: string }) {
  const { id, error, actions } = task;
  return (
    <TaskCard title={title} task={task}>
      {error && <Notice>{error}</Notice>}
      <Offer when={actions.includes("RESUME")} otherwise="An operator can resume it.">
        <DialogButton
          id={`resume ${id}`}
          label="Resume"
          title="Resume this task"
          primary
          action={() => request(ResumeDocument, { id }).then(() => "The task was resumed.")}
        >
          <Facts of={taskFacts(task)} />
          <p>
            {error
              ? `It goes on from where it stopped, which was for this reason: ${error}`
              : "It goes on from where it was paused."}
          </p>
        </DialogButton>
      </Offer>
    </TaskCard>
  );
}

export function BudgetCard({ task }: { task: WaitingTask }) {
  const may = usePermissions();
  const { id, wakesAt } = task;
  const spent = measuresOf(task).flatMap(({ used, limit, ...measure }) =>
    used !== null && limit !== null && used >= limit ? [{ ...measure, used, limit }] : [],
  );
  const raise: Submit = async (values) => {
    const budget = Object.fromEntries(spent.map(({ key }) => [key, Number(values[key])]));
    await request(RaiseDocument, {
      id,
      budget,
      expected: Object.fromEntries(spent.map(({ key, limit }) => [key, limit])),
    });
    return "The budget was raised.";
  };
  return (
    <TaskCard title="Waiting for budget" task={task}>
      <Budget task={task} />
      {wakesAt && (
        <Notice>
          A spend cap has been reached. It resets on <Time at={wakesAt} />.
        </Notice>
      )}
      {spent.length === 0 ? (
        !wakesAt && <p className="muted">Its own budget is not spent. What its children have reserved holds it.</p>
      ) : (
        <Offer when={may("steer")} otherwise="An operator can raise it.">
          <DialogButton
            id={`raise ${id} ${spent.map(({ limit }) => limit)}`}
            label="Raise the budget"
            primary
            action={raise}
          >
            <Facts of={taskFacts(task)} />
            {spent.map(({ key, used }) => (
              <Field
                key={key}
                label={`New limit, in ${key === "usd" ? "dollars" : key}`}
                name={key}
                type="number"
                step={key === "usd" ? "any" : 1}
                min={key === "usd" ? used : Math.floor(used) + 1}
                defaultValue={key === "usd" ? Number((2 * used).toPrecision(3)) : Math.ceil(2 * used)}
                required
              />
            ))}
          </DialogButton>
        </Offer>
      )}
    </TaskCard>
  );
}
