import { EventStoreDBClient } from "@eventstore/db-client";

/** The parts of the pinned client that its public methods do not reach. */
interface Internals {
  supports(): Promise<boolean>;
  getChannel(): Promise<Channel>;
  execute(service: unknown, name: string, action: (stub: Stub) => Promise<unknown>): Promise<unknown>;
  handleError(stub: Stub, error: unknown): Promise<void>;
}

interface Channel {
  close(): void;
  getConnectivityState(tryToConnect: boolean): number;
}

interface Stub {
  getChannel(): Channel;
}

/** gRPC's state of a channel that has been closed. */
const SHUTDOWN = 4;

/** A client with the faults of its version worked around. */
export function openClient(connectionString: string): EventStoreDBClient {
  const client = EventStoreDBClient.connectionString(connectionString);
  const internals = client as unknown as Internals;
  const { execute, handleError } = internals;
  // One call for each append. The batch path sets no timer, and shares its pending appends among all clients.
  internals.supports = async () => false;
  // An append that waited for a channel which has been closed meanwhile would throw where nothing can catch it.
  internals.execute = (service, name, action) =>
    execute(service, name, (stub) =>
      stub.getChannel().getConnectivityState(false) === SHUTDOWN
        ? Promise.reject(new Error("the connection was closed"))
        : action(stub),
    );
  // The client does not wait for this, and it fails with any discovery that is under way. The call has its own error.
  internals.handleError = (stub, error) => handleError(stub, error).catch(() => {});
  return client;
}

/** `dispose` alone leaves the socket open. */
export function closeClient(client: EventStoreDBClient): void {
  client.dispose().catch(() => {});
  (client as unknown as Internals).getChannel().then(
    (channel) => channel.close(),
    () => {},
  );
}
