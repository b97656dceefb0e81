import { randomUUID } from "node:crypto";
import { promisify } from "node:util";
import gossipRpc from "@eventstore/db-client/generated/gossip_grpc_pb.js";
import gossip from "@eventstore/db-client/generated/gossip_pb.js";
import shared from "@eventstore/db-client/generated/shared_pb.js";
import streamsRpc from "@eventstore/db-client/generated/streams_grpc_pb.js";
import streams from "@eventstore/db-client/generated/streams_pb.js";
import { Metadata, Server, ServerCredentials, status } from "@grpc/grpc-js";

const { AppendReq, AppendResp, DeleteResp, ReadResp, TombstoneResp } = streams;
const LARGEST_REVISION = "9223372036854775807";
const nameOf = (identifier) => Buffer.from(identifier.getStreamName_asU8()).toString();

function systemEvent(type, text) {
  const message = new AppendReq.ProposedMessage().setId(new shared.UUID().setString(randomUUID()));
  message
    .getMetadataMap()
    .set("type", type)
    .set("content-type", text ? "application/json" : "application/octet-stream");
  return message.setData(new TextEncoder().encode(text));
}

/**
 * A test double, in memory, for the few gRPC calls that the adapter makes (append, read, subscribe and gossip), and for
 * the ways in which an operator deletes events, as version 24.10.14 was seen to do them.
 * It is not a database. The contract suite keeps it honest, by running against it and against a real server.
 */
export class GrpcDouble {
  records = [];
  streams = new Map();
  /** By stream, the revision before which a read of it shows nothing. After a soft delete that is Infinity. */
  hiddenBefore = new Map();
  tombstoned = new Set();
  /** The nodes that gossip names, the leader first. */
  nodes = [this];
  /** While set, gossip is answered only once this promise has settled. */
  gossipHeld = undefined;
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
    this.server.addService(streamsRpc.StreamsService, {
      append: this.append.bind(this),
      read: this.read.bind(this),
      delete: (call, answer) => answer(null, this.softDelete(nameOf(call.request.getOptions().getStreamIdentifier()))),
      tombstone: (call, answer) =>
        answer(null, this.tombstone(nameOf(call.request.getOptions().getStreamIdentifier()))),
    });
    this.server.addService(gossipRpc.GossipService, {
      read: (_call, answer) => Promise.resolve(this.gossipHeld).then(() => answer(null, this.cluster())),
    });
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
    const { LEADER, FOLLOWER } = gossip.MemberInfo.VNodeState;
    const members = this.nodes.map(({ port }, index) =>
      new gossip.MemberInfo()
        .setInstanceId(new shared.UUID().setString(randomUUID()))
        .setIsAlive(true)
        .setState(index === 0 ? LEADER : FOLLOWER)
        .setHttpEndPoint(new gossip.EndPoint().setAddress("127.0.0.1").setPort(port)),
    );
    return new gossip.ClusterInfo().setMembersList(members);
  }

  /** Makes this node hold the same events as that one, from now on. */
  replicate({ records, streams, hiddenBefore, tombstoned, subscriptions }) {
    return Object.assign(this, { records, streams, hiddenBefore, tombstoned, subscriptions });
  }

  softDelete(name) {
    this.hiddenBefore.set(name, Infinity);
    this.write(`$$${name}`, [systemEvent("$metadata", `{"$tb":${LARGEST_REVISION}}`)]);
    return new DeleteResp();
  }

  /** The tombstone is an event under the stream's own name. */
  tombstone(name) {
    this.tombstoned.add(name);
    this.write(name, [systemEvent("$streamDeleted", "")], LARGEST_REVISION);
    return new TombstoneResp();
  }

  /** Takes hidden events out of `$all`, except for the last event of each stream. */
  scavenge() {
    const isKept = (record) => {
      const stream = this.streams.get(record.name);
      const before = this.tombstoned.has(record.name) ? Infinity : (this.hiddenBefore.get(record.name) ?? 0);
      return record === stream.at(-1) || stream.indexOf(record) >= before;
    };
    this.records.splice(0, Infinity, ...this.records.filter(isKept));
  }

  deleted(name) {
    const metadata = Metadata.fromHttp2Headers({ exception: "stream-deleted", "stream-name": name });
    return { code: status.FAILED_PRECONDITION, details: `Event stream '${name}' is deleted.`, metadata };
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
      const name = parts[0] && nameOf(parts[0].getOptions().getStreamIdentifier());
      if (this.leaderPort) answer(this.notLeader());
      else if (this.tombstoned.has(name)) answer(this.deleted(name));
      else if (!call.cancelled && parts.length > 1) answer(null, this.store(parts[0].getOptions(), parts.slice(1)));
    });
  }

  store(options, parts) {
    const name = nameOf(options.getStreamIdentifier());
    if (!this.streams.has(name) && (options.hasAny() || options.hasNoStream())) this.streams.set(name, []);
    const stream = this.streams.get(name) ?? [];
    const messages = parts.map((part) => part.getProposedMessage());
    const isSoftDeleted = this.hiddenBefore.get(name) === Infinity;
    const isNext = options.hasAny() || (options.hasNoStream() && isSoftDeleted);
    const first = isNext ? stream.length : options.hasNoStream() ? 0 : Number(options.getRevision()) + 1;
    if (first === stream.length) {
      if (isSoftDeleted) this.hiddenBefore.set(name, first);
      if (name.startsWith("$$"))
        this.hiddenBefore.set(name.slice(2), JSON.parse(Buffer.from(messages.at(-1).getData_asU8())).$tb ?? 0);
      this.write(name, messages);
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

  write(name, messages, revision = undefined) {
    const stream = this.streams.get(name) ?? [];
    for (const message of messages) stream.push(this.record(name, revision ?? stream.length, message));
    this.streams.set(name, stream);
    for (const update of this.subscriptions) update();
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
      .setCustomMetadata(message.getCustomMetadata_asU8())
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
    const name = options.hasStream() && nameOf(options.getStream().getStreamIdentifier());
    if (this.tombstoned.has(name)) return call.emit("error", this.deleted(name));
    for (const { response } of options.hasStream() ? this.ofStream(options) : this.ofAll(options)) call.write(response);
    call.end();
  }

  ofStream(options) {
    const identifier = options.getStream().getStreamIdentifier();
    const from = Math.max(Number(options.getStream().getRevision()), this.hiddenBefore.get(nameOf(identifier)) ?? 0);
    const missing = new ReadResp().setStreamNotFound(new ReadResp.StreamNotFound().setStreamIdentifier(identifier));
    const stream = from === Infinity ? undefined : this.streams.get(nameOf(identifier));
    // The adapter reads backwards only to get a stream's latest metadata.
    if (stream && options.getStream().hasEnd()) return stream.slice(-1);
    return stream?.slice(from, from + Number(options.getCount())) ?? [{ response: missing }];
  }

  /** Forwards, a read includes its start. Backwards, it does not. */
  ofAll(options) {
    const [from, count] = [this.indexOf(options.getAll()), Number(options.getCount())];
    const backwards = options.getReadDirection() === 1;
    return backwards
      ? this.records.slice(Math.max(0, from - count), from).reverse()
      : this.records.slice(from, from + count);
  }

  /** Of the first record at that position or after it, since the one that was there may have been scavenged. */
  indexOf(all) {
    if (!all.hasPosition()) return all.hasEnd() ? this.records.length : 0;
    return this.records.findLastIndex(({ offset }) => offset < Number(all.getPosition().getCommitPosition())) + 1;
  }

  subscribe(call, options) {
    const filter = options.getFilter();
    const prefixes = (filter.getEventType() ?? filter.getStreamIdentifier()).getPrefixList();
    let reached = Number(options.getAll().getPosition().getCommitPosition());
    const update = () => {
      const next = this.records.findLastIndex(({ offset }) => offset <= reached) + 1;
      for (const { name, response } of this.records.slice(next)) {
        const tested = filter.hasEventType() ? response.getEvent().getEvent().getMetadataMap().get("type") : name;
        if (prefixes.some((prefix) => tested.startsWith(prefix))) call.write(response);
      }
      reached = this.records.at(-1)?.offset ?? reached;
    };
    this.subscriptions.add(update);
    call.on("cancelled", () => this.subscriptions.delete(update));
    update();
    // A checkpoint marks the end of catching up. The later ones, for every 1,000 events, are left out.
    const offset = String(reached);
    call.write(
      new ReadResp().setCheckpoint(new ReadResp.Checkpoint().setCommitPosition(offset).setPreparePosition(offset)),
    );
  }
}
