import type { AgentName, InputOf, ResultOf } from "./config-types.ts";
import { hasEnded, type Progress, updateReader } from "./follow.ts";
import * as operations from "./operations.ts";
import { reconnecting, retrying } from "./retry.ts";
import { failedWith, RequestError, type Transport } from "./transport.ts";
import type {
  Attachment,
  AttachmentRef,
  CallRef,
  DecisionOptions,
  FollowOptions,
  Json,
  Outcome,
  SendOptions,
  StartOptions,
  Task,
  TaskEvent,
  TaskFilter,
  TaskRef,
  ToolCall,
  ToolCallStatus,
  Update,
  UploadOptions,
  WaitOptions,
} from "./types.ts";

/** A stream ends without an error when its `signal` aborts. */
export interface Client<Config = unknown> {
  start<Name extends AgentName<Config>>(
    input: StartOptions & { agent: Name } & InputOf<Config, Name>,
  ): Promise<Task<ResultOf<Config, Name>>>;
  /** Gives null if there is no such task. */
  task<Result = Json>(task: TaskRef<Result>): Promise<Task<Result> | null>;
  call(call: CallRef): Promise<ToolCall | null>;
  send<Result = Json>(task: TaskRef<Result>, text: string, options?: SendOptions): Promise<Task<Result>>;
  approve(call: CallRef, options?: DecisionOptions & { arguments?: object | undefined }): Promise<ToolCall>;
  deny(call: CallRef, options?: DecisionOptions): Promise<ToolCall>;
  cancel<Result = Json>(task: TaskRef<Result>, reason?: string): Promise<Task<Result>>;
  upload(file: Blob | Uint8Array | ArrayBuffer | string, options?: UploadOptions): Promise<Attachment>;
  /** Waits for the task's end, however it ends. It rejects if the signal aborts first. */
  result<Result = Json>(task: TaskRef<Result>, options?: WaitOptions): Promise<Outcome<Result>>;
  /** Tells the task from its beginning to its end. It reconnects with nothing lost or repeated. */
  follow<Result = Json>(task: TaskRef<Result>, options?: FollowOptions): AsyncGenerator<Update<Result>>;
  /** Gives each event of the task's log once and in order, without end. An end user may not ask for them. */
  events(task: TaskRef<unknown>, options?: Omit<FollowOptions, "pastEnd">): AsyncGenerator<TaskEvent>;
  /** Gives the newest matching tasks, now and whenever that list changes. */
  followTasks(
    filter?: TaskFilter<AgentName<Config>>,
    options?: WaitOptions & { first?: number | undefined },
  ): AsyncGenerator<Task[]>;
  /** Runs any GraphQL query or mutation, once. */
  request<Data>(query: string, variables?: object): Promise<Data>;
  /** Runs any GraphQL subscription. It fails with `UNAVAILABLE` when the connection is lost. */
  subscribe: Transport["subscribe"];
}

const APPROVED: ToolCallStatus[] = ["PENDING", "RUNNING", "SUCCEEDED", "FAILED", "IN_DOUBT"];

const idOf = (ref: string | { id: string }) => (typeof ref === "string" ? ref : ref.id);
const idsOf = (attachments: readonly AttachmentRef[] | undefined) => attachments?.map(idOf);

/** `crypto.randomUUID` is missing on a page that is not served over HTTPS. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** `connect` is asked for each request, since the token may be another person's by then. */
export function clientOver<Config>(connect: () => Transport | Promise<Transport>, retryForMs: number): Client<Config> {
  const inspectors = new WeakMap<Transport, boolean>();
  async function withRights(variables: object, signal?: AbortSignal) {
    const transport = await connect();
    if (!inspectors.has(transport)) {
      const { me } = await transport.request<{ me: { permissions: string[] } }>(operations.PERMISSIONS, {}, { signal });
      inspectors.set(transport, me.permissions.includes("inspect"));
    }
    const fail = (error: unknown): never => {
      // The config may have given the token other roles.
      if (failedWith(error, "FORBIDDEN")) inspectors.delete(transport);
      throw error;
    };
    return { transport, fail, variables: { ...variables, inspects: inspectors.get(transport) } };
  }

  async function once<T>(operation: string, given: object): Promise<T> {
    const { transport, variables, fail } = await withRights(given);
    return (await transport.request<{ answer: T }>(operation, variables, {}).catch(fail)).answer;
  }
  const ask = <T>(operation: string, variables: object) => retrying(retryForMs, () => once<T>(operation, variables));

  const watch = <T>(operation: string, given: () => object, options: WaitOptions) =>
    reconnecting(async function* () {
      const { transport, variables, fail } = await withRights(given(), options.signal);
      try {
        for await (const { answer } of transport.subscribe<{ answer: T }>(operation, variables, options.signal))
          yield answer;
      } catch (error) {
        fail(error);
      }
    }, options);

  /** A repeat of a decision can come after its call has finished. It then succeeds if the call went as was decided. */
  function decide(operation: string, call: CallRef, options: DecisionOptions, outcomes: ToolCallStatus[]) {
    const id = idOf(call);
    const { expectedVersion = typeof call === "string" ? undefined : call.version } = options;
    return retrying(retryForMs, (isRepeat) =>
      once<ToolCall>(operation, { ...options, id, expectedVersion }).catch(async (error) => {
        const now = isRepeat && failedWith(error, "CONFLICT") && (await once<ToolCall>(operations.READ_CALL, { id }));
        if (now && outcomes.includes(now.status) && now.version === (expectedVersion ?? 1)) return now;
        throw error;
      }),
    );
  }

  const client: Client<Config> = {
    request: async (query, variables) => (await connect()).request(query, variables),
    async *subscribe(query, variables, signal) {
      yield* (await connect()).subscribe(query, variables, signal);
    },
    start: ({ attachments, idempotencyKey, ...input }) =>
      ask(operations.START, {
        input: { ...input, attachments: idsOf(attachments), idempotencyKey: idempotencyKey || newKey() },
      }),
    task: (task) => ask(operations.READ_TASK, { id: idOf(task) }),
    call: (call) => ask(operations.READ_CALL, { id: idOf(call) }),
    send: (task, text, { attachments, questionRevision, idempotencyKey } = {}) =>
      ask(operations.SEND, {
        ...{ id: idOf(task), text, questionRevision },
        ...{ attachments: idsOf(attachments), idempotencyKey: idempotencyKey || newKey() },
      }),
    approve: (call, options = {}) => decide(operations.APPROVE, call, options, options.arguments ? [] : APPROVED),
    deny: (call, options = {}) => decide(operations.DENY, call, options, ["DENIED"]),
    cancel: (task, reason) => ask(operations.CANCEL, { id: idOf(task), reason }),

    upload(file, { name = (file as { name?: string }).name, ...options } = {}) {
      const bytes = file instanceof Blob ? file : new Blob([file as string]);
      return retrying(retryForMs, async () => (await connect()).upload(bytes, { name, ...options }));
    },

    async result<Result>(task: TaskRef<Result>, options: WaitOptions = {}) {
      for await (const now of watch<Task>(operations.STATUS, () => ({ id: idOf(task) }), options)) {
        if (!hasEnded(now)) continue;
        const ended = await client.task(task);
        if (!ended) throw new RequestError("NOT_FOUND", `There is no task ${idOf(task)} any more.`);
        const { status, reply, result, error } = ended;
        return { status, reply, result, ...(error && { error }) } as Outcome<Result>;
      }
      throw options.signal?.reason;
    },

    async *follow<Result>(task: TaskRef<Result>, options: FollowOptions = {}) {
      let after = options.afterRevision;
      const updatesIn = updateReader<Result>();
      for await (const progress of watch<Progress<Result>>(
        operations.PROGRESS,
        () => ({ id: idOf(task), after }),
        options,
      )) {
        after = progress.revision;
        yield* updatesIn(progress);
        if (progress.task && hasEnded(progress.task) && !options.pastEnd) return;
      }
    },

    async *events(task, options = {}) {
      let after = options.afterRevision;
      for await (const event of watch<TaskEvent>(operations.EVENTS, () => ({ id: idOf(task), after }), options)) {
        after = event.revision;
        yield event;
      }
    },

    followTasks: (filter, options = {}) => watch(operations.NEWEST, () => ({ filter, first: options.first }), options),
  };
  return client;
}
