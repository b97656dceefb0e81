import { useEffect, useState } from "react";
import type { AgentName } from "./client/config-types.ts";
import type { Client } from "./client/methods.ts";
import type { Json, Task, TaskFilter, TaskRef, WaitOptions } from "./client/types.ts";
import { EMPTY_VIEW, type TaskView, withUpdate } from "./client/view.ts";

export type { TaskView };

export interface Live {
  /** It is false while the connection is lost. The hook then keeps what it has, and reconnects. */
  connected: boolean;
  /** Why the hook has stopped, such as that there is no such task. */
  error: Error | null;
}

/** Shows the latest value of a stream. A new `client` or `key` starts it anew, and a null key holds it back. */
function useStream<Value extends object>(
  client: object,
  key: string | null,
  initial: Value,
  open: (options: WaitOptions) => AsyncIterable<Value>,
): Value & Live {
  const [shown, show] = useState<{ client: object; key: string; value: Value & Live }>();
  const first = { ...initial, connected: true, error: null };
  // biome-ignore lint/correctness/useExhaustiveDependencies: `client` and `key` stand for all that `open` depends on
  useEffect(() => {
    if (key === null) return;
    const leaving = new AbortController();
    let value: Value & Live = first;
    const change = (part: Value | Partial<Live>) => {
      value = { ...value, ...part };
      if (!leaving.signal.aborted) show({ client, key, value });
    };
    (async () => {
      for await (const next of open({ signal: leaving.signal, onConnection: (connected) => change({ connected }) }))
        change(next);
    })().catch((error) => change({ error }));
    return () => {
      leaving.abort();
      show(undefined);
    };
  }, [client, key]);
  return shown?.client === client && shown.key === key ? shown.value : first;
}

/** Follows one task: its state, its messages and calls, and the reply that is being written. */
export function useTask<Result = Json>(
  client: Pick<Client, "follow">,
  task: TaskRef<Result> | null | undefined,
): TaskView<Result> & Live {
  const id = (typeof task === "string" ? task : task?.id) || null;
  return useStream<TaskView<Result>>(client, id, EMPTY_VIEW, async function* (options) {
    let view: TaskView<Result> = EMPTY_VIEW;
    for await (const update of client.follow<Result>(id ?? "", { ...options, pastEnd: true })) {
      view = withUpdate(view, update);
      // The past is shown at once, and not one message at a time.
      if (view.task) yield view;
    }
  });
}

const NO_TASKS = { tasks: [], loading: true };

/** Follows the newest tasks that match the filter. */
export function useTasks<Config>(
  client: Client<Config>,
  filter: TaskFilter<AgentName<Config>> = {},
  { first }: { first?: number } = {},
): { tasks: Task[]; loading: boolean } & Live {
  const key = JSON.stringify([filter, first]);
  return useStream<{ tasks: Task[]; loading: boolean }>(client, key, NO_TASKS, async function* (options) {
    for await (const tasks of client.followTasks(filter, { ...options, first })) yield { tasks, loading: false };
  });
}
