import { promisify } from "node:util";
import gossipRpc from "@eventstore/db-client/generated/gossip_grpc_pb.js";
import gossip from "@eventstore/db-client/generated/gossip_pb.js";
import shared from "@eventstore/db-client/generated/shared_pb.js";
import streamsRpc from "@eventstore/db-client/generated/streams_grpc_pb.js";
import streams from "@eventstore/db-client/generated/streams_pb.js";
import { Metadata, Server, ServerCredentials, status } from "@grpc/grpc-js";

const { AppendResp, ReadResp } = streams;
const nameOf = (identifier) => Buffer.from(identifier.getStreamName_asU8()).toString();

/**
 * A test double, in memory, for the few gRPC calls that the adapter makes: append, read, subscribe and gossip.
 * It is not a database. The contract suite keeps it honest, by running against it and against a real server.
 */
export class GrpcDouble {
  records = [];
  streams = new Map();
  /** Functions that bring one subscription up to date. Clearing the set leaves those calls open and mute. */
  subscriptions = new Set();
  /** While set, every call is answered with "not the leader", pointing at this port. */
  leaderPort = undefined;
  port = 0;

  get url() {
    return `esdb://127.0.0.1:${this.port}?tls=false`;
  }

  /** After a stop, it starts on the same port with the same events. */
  async start() {
    this.server = new Server();
    this.server.addService(streamsRpc.StreamsService, { append: this.append.bind(this), read: this.read.bind(this) });
    this.server.addService(gossipRpc.GossipService, { read: (_call, answer) => answer(null, this.cluster()) });
    this.port = await promisify(this.server.bindAsync.bind(this.server))(
      `127.0.0.1:${this.port}`,
      ServerCredentials.createInsecure(),
    );
    return this;
  }

  stop() {
    this.server.forceShutdown();
  }

  cluster() {
    const member = new gossip.MemberInfo()
      .setInstanceId(new shared.UUID().setString("00000000-0000-4000-8000-000000000001"))
      .setIsAlive(true)
      .setState(gossip.MemberInfo.VNodeState.LEADER)
      .setHttpEndPoint(new gossip.EndPoint().setAddress("127.0.0.1").setPort(this.port));
    return new gossip.ClusterInfo().setMembersList([member]);
  }

  notLeader() {
    const metadata = Metadata.fromHttp2Headers({
      exception: "not-leader",
      "leader-endpoint-host": "127.0.0.1",
      "leader-endpoint-port": String(this.leaderPort),
    });
    return { code: status.NOT_FOUND, details: "Leader info available", metadata };
  }

  append(call, answer) {
    const parts = [];
    call.on("data", (part) => parts.push(part));
    call.on("end", () => {
      if (this.leaderPort) answer(this.notLeader());
      else if (!call.cancelled && parts.length > 1) answer(null, this.store(parts[0].getOptions(), parts.slice(1)));
    });
  }

  store(options, parts) {
    const name = nameOf(options.getStreamIdentifier());
    const stream = this.streams.get(name) ?? [];
    const messages = parts.map((part) => part.getProposedMessage());
    const first = options.hasAny() ? stream.length : options.hasNoStream() ? 0 : Number(options.getRevision()) + 1;
    if (first === stream.length) {
      for (const message of messages) stream.push(this.record(name, stream.length, message));
      this.streams.set(name, stream);
      for (const update of this.subscriptions) update();
    } else if (!messages.every((message, index) => stream[first + index]?.id === message.getId().getString())) {
      return new AppendResp().setWrongExpectedVersion(new AppendResp.WrongExpectedVersion());
    }
    const { offset } = stream[first + messages.length - 1];
    const position = new AppendResp.Position().setCommitPosition(String(offset)).setPreparePosition(String(offset));
    const success = new AppendResp.Success()
      .setCurrentRevision(String(first + messages.length - 1))
      .setPosition(position);
    return new AppendResp().setSuccess(success);
  }

  /** Offsets are ordered but not dense, as a real server's are. */
  record(name, revision, message) {
    const offset = (this.records.at(-1)?.offset ?? 0) + 100 + message.getData_asU8().length;
    const event = new ReadResp.ReadEvent.RecordedEvent()
      .setId(message.getId())
      .setStreamIdentifier(new shared.StreamIdentifier().setStreamName(Buffer.from(name)))
      .setStreamRevision(String(revision))
      .setCommitPosition(String(offset))
      .setPreparePosition(String(offset))
      .setData(message.getData_asU8());
    for (const key of ["type", "content-type"]) event.getMetadataMap().set(key, message.getMetadataMap().get(key));
    const response = new ReadResp().setEvent(new ReadResp.ReadEvent().setEvent(event));
    const record = { id: message.getId().getString(), name, offset, response };
    this.records.push(record);
    return record;
  }

  read(call) {
    if (this.leaderPort) return call.emit("error", this.notLeader());
    const options = call.request.getOptions();
    if (options.hasSubscription()) return this.subscribe(call, options);
    for (const { response } of options.hasStream() ? this.ofStream(options) : this.ofAll(options)) call.write(response);
    call.end();
  }

  ofStream(options) {
    const identifier = options.getStream().getStreamIdentifier();
    const from = Number(options.getStream().getRevision());
    const missing = new ReadResp().setStreamNotFound(new ReadResp.StreamNotFound().setStreamIdentifier(identifier));
    return (
      this.streams.get(nameOf(identifier))?.slice(from, from + Number(options.getCount())) ?? [{ response: missing }]
    );
  }

  /** Forwards, a read includes its start. Backwards, it does not. */
  ofAll(options) {
    const [from, count] = [this.indexOf(options.getAll()), Number(options.getCount())];
    const backwards = options.getReadDirection() === 1;
    return backwards
      ? this.records.slice(Math.max(0, from - count), from).reverse()
      : this.records.slice(from, from + count);
  }

  indexOf(all) {
    if (!all.hasPosition()) return all.hasEnd() ? this.records.length : 0;
    return this.records.findLastIndex(({ offset }) => offset <= Number(all.getPosition().getCommitPosition()));
  }

  subscribe(call, options) {
    const prefixes = options.getFilter().getStreamIdentifier().getPrefixList();
    let next = this.indexOf(options.getAll()) + 1;
    const update = () => {
      for (const { name, response } of this.records.slice(next)) {
        if (prefixes.some((prefix) => name.startsWith(prefix))) call.write(response);
      }
      next = this.records.length;
    };
    this.subscriptions.add(update);
    call.on("cancelled", () => this.subscriptions.delete(update));
    update();
  }
}
