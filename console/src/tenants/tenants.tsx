import { ActionButton, DialogButton } from "../actions/buttons.tsx";
import type { Submit } from "../actions/form.tsx";
import { addressOf, usePermissions, useQuery, useSpansTenants } from "../api/hooks.ts";
import { download, request } from "../api/http.ts";
import {
  EraseTenantDocument,
  SetTenantLimitsDocument,
  TenantsDocument,
  type TenantsQuery,
  TenantUsageDocument,
} from "../api/operations.ts";
import { Field } from "../components/fields.tsx";
import { count, usd } from "../components/format.ts";
import { Loaded, Page } from "../components/page.tsx";
import { Pager, usePaging } from "../components/paging.tsx";
import { Table } from "../components/table.tsx";
import { Meter } from "../components/values.tsx";
import { EraseByName } from "../subjects/erase-by-name.tsx";

type Tenant = TenantsQuery["tenants"]["nodes"][number];

const CAPS = [
  ["day", "usd", "Cost a day"],
  ["day", "tokens", "Tokens a day"],
  ["month", "usd", "Cost a month"],
  ["month", "tokens", "Tokens a month"],
] as const;

export function Tenants() {
  const [may, spans, paging] = [usePermissions(), useSpansTenants(), usePaging()];
  const since = `${new Date().toISOString().slice(0, 7)}-01T00:00:00.000Z`;
  const groups = useQuery(TenantUsageDocument, { since }, { fixed: true }).data?.eventGroups;
  const usageOf = ({ name }: Tenant) => groups?.find(({ key }) => key[0] === name);
  const exportUsage = async () => `Saved ${await download({ what: "usage", format: "csv" })}.`;
  const query = useQuery(TenantsDocument, paging.cursors, { fixed: true, everyMs: 10_000 });
  return (
    <Page
      title="Tenants"
      about="Each customer's limits, and what it has used in this UTC month."
      actions={may("audit") && <ActionButton id="export usage" label="Export usage" action={exportUsage} />}
    >
      <Loaded query={query}>
        {({ tenants }) => (
          <>
            <Table<Tenant>
              rows={tenants.nodes}
              wide="Spend caps"
              empty="There is no tenant. Give a token one with the setting tenant."
              columns={{
                name: ({ name }) => <a href={addressOf("/tasks", { tenant: name })}>{name}</a>,
                tokens: (tenant) => groups && count(usageOf(tenant)?.tokens ?? 0),
                cost: (tenant) => groups && usd(usageOf(tenant)?.costUsd ?? null),
                "Tasks at once": ({ concurrency }) => concurrency ?? "No limit",
                "Spend caps": (tenant) => <Caps {...tenant} />,
                ...(may("audit") && {
                  actions: (tenant) => <Actions tenant={tenant} administers={spans && may("administer")} />,
                }),
              }}
            />
            <Pager page={tenants} paging={paging} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

const capOf = ({ spendCaps }: Tenant, period: string, measure: string) =>
  spendCaps.find((cap) => cap.period === period && cap.measure === measure);

function Caps(tenant: Tenant) {
  if (tenant.spendCaps.length === 0) return "None";
  return CAPS.map(([period, measure, label]) => {
    const cap = capOf(tenant, period, measure);
    return (
      cap && (
        <Meter key={label} name={label} used={cap.spent} limit={cap.limit} show={measure === "usd" ? usd : count} />
      )
    );
  });
}

function Actions({ tenant, administers }: { tenant: Tenant; administers: boolean }) {
  const { name } = tenant;
  const exportAll = async () => `Saved ${await download({ what: "tenant", tenant: name })}.`;
  return (
    <div className="actions">
      {administers && <LimitsButton tenant={tenant} />}
      <ActionButton id={`export tenant ${name}`} label="Export" title={`Export ${name}`} action={exportAll} />
      {administers && (
        <EraseByName
          id={`erase tenant ${name}`}
          title={`Erase ${name}`}
          what="tenant"
          name={name}
          erase={() => request(EraseTenantDocument, { name })}
        >
          The text of all its tasks, subjects and memories is destroyed. Its open tasks are cancelled and its triggers
          removed.
        </EraseByName>
      )}
    </div>
  );
}

/** Only what has been changed is sent, so the other limits go on following the config. */
function LimitsButton({ tenant }: { tenant: Tenant }) {
  const { name } = tenant;
  const save: Submit = async (values, { typed }) => {
    const changeOf = (field: string) =>
      field in typed ? (values[field] === undefined ? null : Number(values[field])) : undefined;
    const amounts = (period: string) => ({ usd: changeOf(`${period} usd`), tokens: changeOf(`${period} tokens`) });
    const spend = { day: amounts("day"), month: amounts("month") };
    await request(SetTenantLimitsDocument, { name, spend, concurrency: changeOf("concurrency") });
    return `The limits of ${name} were set.`;
  };
  return (
    <DialogButton
      id={`limits ${name}`}
      label="Limits"
      title={`Limits of ${name}`}
      submit="Set the limits"
      action={save}
    >
      <Field label="Tasks at once" name="concurrency" type="number" min={1} defaultValue={tenant.concurrency ?? ""} />
      {CAPS.map(([period, measure, label]) => (
        <Field
          key={label}
          label={measure === "usd" ? `${label}, in US dollars` : label}
          name={`${period} ${measure}`}
          type="number"
          min={0}
          step={measure === "usd" ? "any" : 1}
          defaultValue={capOf(tenant, period, measure)?.limit ?? ""}
        />
      ))}
      <p className="muted">A limit that you empty goes back to the config's.</p>
    </DialogButton>
  );
}
