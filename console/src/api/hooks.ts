import { createContext, useContext, useLayoutEffect } from "react";
import useSWR, { mutate, unstable_serialize } from "swr";
import { navigate, useSearch } from "wouter/use-browser-location";
import { type ApiError, type Operation, request } from "./http.ts";
import type { CallerQuery } from "./operations.ts";
import { TENANT, TOKEN } from "./session.ts";

export interface Loading<Data> {
  data: Data | undefined;
  error: ApiError | undefined;
  /** Whether `data` is that of earlier variables. */
  isBehind: boolean;
}

const shownBy = new Map<string, number>();

/** An answer that nothing shows is not refreshed, so it is dropped. Otherwise Back could show what has been erased. */
function keepWhileShown(id: string): () => void {
  shownBy.set(id, (shownBy.get(id) ?? 0) + 1);
  return () => {
    shownBy.set(id, (shownBy.get(id) ?? 1) - 1);
    // Another view may take the answer over in the same render.
    queueMicrotask(() => shownBy.get(id) === 0 && shownBy.delete(id) && mutate(id, undefined));
  };
}

/**
 * Null variables skip the query. A `fixed` query is not refetched when a task changes. `keep` shows the last data
 * meanwhile. `anyTenant` asks beyond the tenant that has been chosen.
 */
export function useQuery<Data, Variables>(
  operation: Operation<Data, Variables>,
  variables: NoInfer<Variables> | null,
  { fixed = false, keep = false, everyMs = 0, anyTenant = false } = {},
): Loading<Data> {
  const key = variables && [fixed ? "fixed" : "live", String(operation), variables];
  const { data, error } = useSWR<{ of: string; answer: Data }, ApiError>(
    key,
    async () => ({
      of: JSON.stringify(variables),
      answer: await request(operation, variables as Variables, anyTenant ? { token: TOKEN, tenant: null } : undefined),
    }),
    { keepPreviousData: keep, refreshInterval: everyMs, revalidateOnFocus: !fixed },
  );
  const id = key && unstable_serialize(key);
  useLayoutEffect(() => (id ? keepWhileShown(id) : undefined), [id]);
  const isBehind = data !== undefined && data.of !== JSON.stringify(variables);
  // Data of other variables may stand in while its own loads, but not beside the news that it will not come.
  return { data: isBehind && (error || !variables) ? undefined : data?.answer, error, isBehind };
}

export const CallerContext = createContext<CallerQuery["me"]>({
  actor: "",
  tenant: null,
  subject: null,
  roles: [],
  permissions: [],
  agents: [],
  visibleAgents: [],
});

export type Permission = "follow" | "inspect" | "converse" | "recall" | "steer" | "decide" | "audit" | "administer";

export const useAgents = (): string[] => useContext(CallerContext).visibleAgents;

export function usePermissions(): (permission: Permission) => boolean {
  const { permissions } = useContext(CallerContext);
  return (permission) => permissions.includes(permission);
}

/** Whether the token reaches every tenant, and what concerns the whole log. */
export function useSpansTenants(): boolean {
  const { tenant, subject } = useContext(CallerContext);
  return tenant === null && subject === null;
}

/** Whether what is shown may belong to different tenants. */
export const useShowsAllTenants = (): boolean => useSpansTenants() && !TENANT;

export type Values = Partial<Record<string, string>>;

/** An address in the console. Empty values are left out. */
export function addressOf(path: string, values: Record<string, string | null | undefined>): string {
  const query = new URLSearchParams(
    Object.entries({ tenant: TENANT, ...values }).flatMap(([name, value]) => (value ? [[name, value]] : [])),
  );
  return query.size > 0 ? `${path}?${query}` : path;
}

/** A view's state is in the URL's query, so that any view can be linked to. */
export function useUrlState(): [Values, (changes: Values, options?: { replace: boolean }) => void] {
  // The router's own hook decodes the query once too often, which turns a name with a % into another name.
  const values: Values = Object.fromEntries(
    [...new URLSearchParams(useSearch())].filter(([name]) => name !== "tenant"),
  );
  return [values, (changes, options) => navigate(addressOf(location.pathname, { ...values, ...changes }), options)];
}
