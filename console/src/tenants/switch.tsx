import { useContext } from "react";
import { CallerContext } from "../api/hooks.ts";
import { switchTenant, TENANT } from "../api/session.ts";

/** Chooses a tenant for a token that spans them, and names the tenant of one that does not. */
export function TenantSwitch({ names }: { names: string[] }) {
  const { tenant, subject } = useContext(CallerContext);
  if (tenant !== null) return subject === null && <p className="tenant muted">{tenant}</p>;
  const choices = [...new Set([...names, ...(TENANT ? [TENANT] : [])])];
  if (choices.length === 0) return null;
  return (
    <select
      className="tenant"
      aria-label="Tenant"
      value={TENANT ?? ""}
      onChange={({ target }) => switchTenant(target.value || null)}
    >
      <option value="">All tenants</option>
      {choices.map((name) => (
        <option key={name} value={name}>
          {name}
        </option>
      ))}
    </select>
  );
}
