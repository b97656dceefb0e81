import { createContext, useContext, useState } from "react";
import useSWR from "swr";
import { useSearchParams } from "wouter";
import { type ApiError, type Operation, request } from "./http.ts";
import { refresh } from "./live.ts";
import type { CallerQuery } from "./operations.ts";

export interface Loading<Data> {
  data: Data | undefined;
  error: ApiError | undefined;
}

/**
 * Null variables skip the query. A `fixed` query is not refetched when a task changes. `keep` shows the last data
 * meanwhile.
 */
export function useQuery<Data, Variables>(
  operation: Operation<Data, Variables>,
  variables: NoInfer<Variables> | null,
  { fixed = false, keep = false, everyMs = 0 } = {},
): Loading<Data> {
  const key = variables && [fixed ? "fixed" : "live", String(operation), variables];
  const { data, error } = useSWR<Data, ApiError>(key, () => request(operation, variables as Variables), {
    keepPreviousData: keep,
    refreshInterval: everyMs,
    revalidateOnFocus: !fixed,
  });
  return { data, error };
}

export function useAction<Args extends unknown[]>(act: (...args: Args) => Promise<unknown>) {
  const [{ busy, error }, setState] = useState<{ busy: boolean; error?: Error }>({ busy: false });
  async function run(...args: Args): Promise<boolean> {
    setState({ busy: true });
    const failure = await act(...args).then(
      () => undefined,
      (thrown: Error) => thrown,
    );
    setState({ busy: false, error: failure });
    void Promise.all([refresh(), refresh("fixed")]);
    return !failure;
  }
  return { run, busy, error };
}

export const CallerContext = createContext<CallerQuery["me"]>({ actor: "", roles: [], permissions: [], agents: [] });

export type Permission = "follow" | "inspect" | "converse" | "recall" | "steer" | "decide" | "audit" | "administer";

export const useAgents = (): string[] => useContext(CallerContext).agents;

export function usePermissions(): (permission: Permission) => boolean {
  const { permissions } = useContext(CallerContext);
  return (permission) => permissions.includes(permission);
}

export type Values = Partial<Record<string, string>>;

/** A view's state is in the URL's query, so that any view can be linked to. */
export function useUrlState(): [Values, (changes: Values, options?: { replace: boolean }) => void] {
  const [params, setParams] = useSearchParams();
  const values: Values = Object.fromEntries(params);
  const change = (changes: Values, options?: { replace: boolean }) =>
    setParams(
      Object.entries({ ...values, ...changes }).filter((entry): entry is [string, string] => Boolean(entry[1])),
      options,
    );
  return [values, change];
}
