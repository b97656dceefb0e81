import { useContext } from "react";
import { useLocation } from "wouter";
import { DialogButton } from "../actions/buttons.tsx";
import { Blocked, type Submit } from "../actions/form.tsx";
import { useQuery, useShowsAllTenants, type Values } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import {
  type BudgetInput,
  type BulkActionKind,
  BulkDryRunDocument,
  StartBulkActionDocument,
  type TaskFilter,
} from "../api/operations.ts";
import { Checkbox, Field, Select, TypedContext } from "../components/fields.tsx";
import { count, counted } from "../components/format.ts";
import { Notice } from "../components/page.tsx";
import { useLocalPaging } from "../components/paging.tsx";
import { Facts } from "../components/values.tsx";
import { BULK_KINDS, conditionsText, ForwardPager, Outcomes } from "./shared.tsx";

const LIMITS = { steps: "Steps", tokens: "Tokens", usd: "US dollars", seconds: "Seconds" };

function budgetIn(values: Values): BudgetInput | undefined {
  const given = Object.keys(LIMITS).flatMap((name) => (values[name] ? [[name, Number(values[name])]] : []));
  return values.kind === "RAISE_BUDGET" && given.length > 0 ? Object.fromEntries(given) : undefined;
}

/** Starts a bulk action on the tasks that the list shows, after a dry run. */
export function BulkButton({ filter }: { filter: TaskFilter }) {
  const [, navigate] = useLocation();
  const start: Submit = async (values, { key }) => {
    const { kind, all, reason, stage } = values;
    const input = { kind: kind as BulkActionKind, filter, all: Boolean(all), budget: budgetIn(values), reason, stage };
    navigate(`/bulk/${(await request(StartBulkActionDocument, { ...input, key: key() })).startBulkAction.id}`);
    return undefined;
  };
  return (
    <DialogButton
      id={`bulk ${JSON.stringify(filter)}`}
      label="Change all"
      title="Change all tasks that match"
      submit="Start"
      danger
      action={start}
    >
      <BulkFields filter={filter} />
    </DialogButton>
  );
}

function BulkFields({ filter }: { filter: TaskFilter }) {
  const { typed } = useContext(TypedContext);
  const [kind, budget] = [typed.kind as BulkActionKind | undefined, budgetIn(typed)];
  const stage = (kind === "UPGRADE" && typed.stage?.trim()) || undefined;
  const conditions = conditionsText(filter);
  const showsTenants = useShowsAllTenants();
  return (
    <>
      <Facts of={{ Filter: conditions || "None", Tenants: showsTenants && "All" }} />
      <Select label="Action" name="kind" any="Choose one" options={BULK_KINDS} required />
      {kind === "CANCEL" && <Field label="Reason (optional)" name="reason" />}
      {kind === "UPGRADE" && <Field label="Stage for tasks whose own is gone (optional)" name="stage" />}
      {kind === "RAISE_BUDGET" &&
        Object.entries(LIMITS).map(([name, label]) => (
          <Field key={name} label={label} name={name} type="number" min={0} step={name === "usd" ? "any" : 1} />
        ))}
      {kind && (budget || kind !== "RAISE_BUDGET") ? (
        <DryRun key={JSON.stringify([kind, budget, stage])} {...{ kind, filter, budget, stage }} />
      ) : (
        <Blocked />
      )}
      {!conditions && <Checkbox label="Take every task that this action is for" name="all" />}
      {!conditions && !typed.all && <Blocked />}
    </>
  );
}

function DryRun(input: { kind: BulkActionKind; filter: TaskFilter; budget?: BudgetInput; stage?: string }) {
  const paging = useLocalPaging();
  const { data, error } = useQuery(BulkDryRunDocument, { ...input, after: paging.cursors.after }, { fixed: true });
  if (error)
    return (
      <Blocked>
        <Notice tone="bad">{error.message}</Notice>
      </Blocked>
    );
  if (!data)
    return (
      <Blocked>
        <p className="muted loading">Making a dry run…</p>
      </Blocked>
    );
  const page = data.bulkActionDryRun;
  const unchanged = page.nodes.filter(({ outcome }) => outcome !== "CHANGED");
  const [tried, changed] = [page.nodes.length, count(page.nodes.length - unchanged.length)];
  return (
    <>
      <Notice tone="busy">
        The action would take {counted(page.totalCount, "task")}.{" "}
        {tried > 0 && `In a dry run, ${changed} of ${tried} were changed.`}
      </Notice>
      {unchanged.length > 0 && <Outcomes of={unchanged} />}
      <ForwardPager page={page} paging={paging} />
    </>
  );
}
