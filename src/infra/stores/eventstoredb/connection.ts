import { setMaxListeners } from "node:events";
import {
  AccessDeniedError,
  type EventStoreDBClient,
  MaxAppendSizeExceededError,
  NotLeaderError,
  StreamDeletedError,
  WrongExpectedVersionError,
} from "@eventstore/db-client";
import { messageOf, PerdureError } from "../../../domain/core/errors.ts";
import { SYSTEM_CLOCK } from "../../../runtime/core/clock.ts";
import { withDeadline } from "../../../runtime/core/deadline.ts";
import { SetupError } from "../../core/setup-error.ts";
import { closeClient, openClient } from "./client.ts";

export const DEADLINE_MS = 5000;

/** A client, and the signal that says that it has been given up. */
export interface Link {
  client: EventStoreDBClient;
  lost: AbortController;
}

const FORM = /^(?:esdb|kurrentdb)(\+discover)?:\/\/(?:[^@/?]*@)?([^@/?]+)\/?(\?.*)?$/;

/**
 * The way to the server. Every call has a deadline of ours, since the client sets none on reads.
 * After a failure the client is replaced, since it can cache a failed discovery or keep a dead channel for good.
 */
export class Connection {
  /** The server's address, without the credentials. */
  readonly label: string;
  private readonly url: string;
  private current: Link | undefined;
  private links = 0;
  private closed = false;

  constructor(url: string) {
    const hosts = FORM.exec(url.trim())?.[2];
    if (!hosts) {
      throw new SetupError(
        "An EventStoreDB address must look like esdb://host:2113?tls=false or esdb://user:password@host:2113. Percent-encode special characters in the password.",
      );
    }
    this.label = hosts;
    this.url = url.trim().replace(/^kurrentdb/, "esdb");
    // With "+discover" the client asks only the first host for the leader. Without it, it asks each.
    if (hosts.includes(",")) this.url = this.url.replace(/^esdb\+discover/, "esdb");
    try {
      this.link();
    } catch (error) {
      // The client's message goes on to quote the whole address, password included.
      throw new SetupError(`The EventStoreDB address of ${hosts} cannot be used: ${messageOf(error).split("\n")[0]}`);
    }
  }

  link(): Link {
    if (this.closed) throw new PerdureError("UNAVAILABLE", "The connection to EventStoreDB has been closed.");
    this.current ??= this.connect();
    return this.current;
  }

  /** Any failure but the server's own verdict on a stream is `UNAVAILABLE`, and leaves the outcome unknown. */
  async call<T>(work: (client: EventStoreDBClient, signal: AbortSignal, renew: () => void) => Promise<T>): Promise<T> {
    let link: Link | undefined;
    try {
      link = this.link();
      const { client, lost } = link;
      return await withDeadline(SYSTEM_CLOCK, DEADLINE_MS, lost.signal, (signal, renew) => work(client, signal, renew));
    } catch (error) {
      if (error instanceof WrongExpectedVersionError || error instanceof StreamDeletedError) throw error;
      if (error instanceof MaxAppendSizeExceededError) {
        throw new PerdureError(
          "LIMIT_EXCEEDED",
          "EventStoreDB refused an append as too large. Set its MaxAppendSize to at least 1 MiB.",
        );
      }
      // A server that refuses has answered, so the client is sound, and after "not leader" it knows where the leader is.
      if (link && !(error instanceof NotLeaderError || error instanceof AccessDeniedError)) this.drop(link, error);
      throw new PerdureError("UNAVAILABLE", `EventStoreDB is unavailable: ${causeOf(error)}.`, { cause: error });
    }
  }

  /** Fails every call and subscription on that client. The next call makes a new one. */
  drop(link: Link, reason: unknown): void {
    if (this.current !== link) return;
    this.current = undefined;
    link.lost.abort(reason);
    closeClient(link.client);
  }

  close(): void {
    this.closed = true;
    if (this.current) this.drop(this.current, new Error("the connection was closed"));
  }

  private connect(): Link {
    const options = [
      // With false, a conflict reports a wrong revision instead of failing.
      "throwOnAppendFailure=true",
      // gRPC shares one socket among channels with equal options, so a new client would inherit a silent one.
      `keepAliveTimeout=${10_000 + (this.links++ % 1000)}`,
    ];
    // In seconds. With the client's own 5, one frozen node among the seeds would use up a call's whole deadline.
    if (!/[?&]gossipTimeout=/i.test(this.url)) options.push("gossipTimeout=2");
    const client = openClient(`${this.url}${this.url.includes("?") ? "&" : "?"}${options.join("&")}`);
    const lost = new AbortController();
    setMaxListeners(0, lost.signal);
    return { client, lost };
  }
}

/** gRPC ends some messages with the label of a note that it then leaves out. */
export function causeOf(error: unknown): string {
  return messageOf(error).replace(/[.\s]*(Resolution note:\s*)?$/, "");
}
