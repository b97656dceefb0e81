import { randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { ShownFile } from "../../domain/agent/request/file-views.ts";
import type { FileContent } from "../../domain/agent/request/view.ts";
import { sha256 } from "../../domain/core/digest.ts";
import { badInput, notFound, PerdureError } from "../../domain/core/errors.ts";
import type { Instant } from "../../domain/core/time.ts";
import type { Owned, Owner } from "../../domain/log/owner.ts";
import { nameFor, ownerRefOf } from "../../domain/log/owner.ts";
import { isName } from "../../domain/log/streams.ts";
import { tenantOfRef } from "../../domain/log/tenant.ts";
import type { Scrub } from "../../domain/redaction/redaction.ts";
import { scrubOf } from "../../domain/redaction/redaction.ts";
import type { Attachment } from "../../domain/task/attachments.ts";
import { checkAttachmentCount } from "../../domain/task/attachments.ts";
import type { Limits } from "../core/limits.ts";
import { LimitError } from "../core/limits.ts";
import { isSubject } from "../log/keyring.ts";
import type { Log } from "../log/log.ts";
import { livingOwner, tenantOwner } from "../log/owners.ts";
import { covers } from "../log/scope.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { NewFile } from "../tools/files.ts";
import type { FileStore, Holding, Inspection } from "./ports.ts";
import { ANY_AGENT } from "./ports.ts";
import type { Content, Description } from "./sealing.ts";
import { openContent, openDescription, sealContent, sealDescription } from "./sealing.ts";

export interface AttachmentDeps {
  log: Log;
  store: FileStore;
  deployment: () => Deployment;
  limits: Limits;
}

/** Files on their way into a task's event. */
export interface Attaching {
  attachments: Attachment[];
  /** Gives the files to the task's owner. Call it before the event is stored. */
  hold(task: Holder): Promise<Hold>;
}

/** The task that is to have a file. */
export type Holder = Owned & { id: string; agent: string };

/** If neither is called, the job that removes old uploads does what is right. */
interface Hold {
  /** For when the event has been stored. */
  keep(): Promise<void>;
  /** For when another request has started the task, whose owner is the one to have the files. */
  yieldTo(winner: Owned): Promise<void>;
}

/** How many holders of a file are tried, while others that race for it come and go. */
const SHARE_ATTEMPTS = 5;

interface Opened extends Description {
  holding: Holding;
  owner: Owner;
}

/** A task sends its files again at every step. */
const newContents = () =>
  new LRUCache<string, FileContent>({
    maxSize: 128 * 1024 * 1024,
    sizeCalculation: ({ data = "", text = "" }) => data.length + text.length + 1,
    ttl: 600_000,
    ttlAutopurge: true,
  });

const noSuchFile = (id: string) => notFound("file", id);
const randomId = () => randomBytes(16).toString("hex");

/** The files of one scope. */
export class Attachments {
  constructor(private readonly deps: AttachmentDeps) {}

  /** An upload that names no subject is the tenant's or the deployment's until a task gets it. */
  async upload(given: NewFile, subject: string | null): Promise<Attachment> {
    const { log } = this.deps;
    if (subject?.trim() === "") throw badInput("The subject is empty. Name one, or leave it out.");
    if (given.bytes.length === 0) throw badInput("The file is empty.");
    const owner =
      subject === null ? ((await tenantOwner(log)) ?? log.keyring.deployment) : await log.keyring.ensure(subject);
    return this.store(given, owner, {
      expiresAt: this.expiry(),
      taskId: null,
      agents: log.scope?.user?.agents ?? [ANY_AGENT],
    });
  }

  /** Stores a file that a tool has returned. It is no more an end user's to read than the result is. */
  async keepResult(task: Holder, given: NewFile): Promise<Attachment> {
    return this.store(given, await this.ownerOf(task), { expiresAt: null, taskId: task.id, agents: [] });
  }

  /** Stores a file for a task that is about to be imported. It expires unless that happens, which `confirm` tells. */
  async keepImported(task: Holder, given: NewFile, from: "user" | "tool"): Promise<Attachment> {
    const agents = from === "user" ? [task.agent] : [];
    return this.store(given, await this.ownerOf(task), { expiresAt: this.expiry(), taskId: task.id, agents });
  }

  async confirm(task: Holder, files: readonly Attachment[]): Promise<void> {
    const { ref: ownerRef } = await this.ownerOf(task);
    for (const { id } of files) await this.deps.store.keep({ id, ownerRef });
  }

  async download(id: string): Promise<{ file: Attachment; bytes: Buffer }> {
    const [found] = await this.visible(id);
    const content = await this.open(found);
    if (!content) throw new PerdureError("UNAVAILABLE", `The file ${id} is damaged. Restore it from a backup.`);
    return { file: found.file, bytes: content.bytes };
  }

  /** Looks up the files for a message. `to` is its task's owner, whose key may not have been made yet. */
  async attaching(ids: readonly string[], to: Owned): Promise<Attaching> {
    const { log } = this.deps;
    const distinct = [...new Set(ids)];
    checkAttachmentCount(distinct.length);
    const sources: Opened[] = [];
    for (const id of distinct) sources.push(usableBy(await this.visible(id), ownerRefOf(to) ?? log.tenantRef));
    return { attachments: sources.map(({ file }) => file), hold: (task) => this.hold(sources, task) };
  }

  /** A file that a task's event names. It is undefined if it has been lost or changed. */
  async contentOf(owned: Owned, file: Attachment): Promise<Content | undefined> {
    const found = await this.heldBy(owned, file);
    return found && this.open(found);
  }

  /** What a request needs of each file that it shows. A person is not shown a file's bytes. */
  async contentsFor(
    owned: Owned,
    shown: readonly ShownFile[],
    reader: "model" | "person",
  ): Promise<Map<string, FileContent>> {
    const cache = this.deps.log.shared.cache(newContents);
    const contents = new Map<string, FileContent>();
    for (const { part, obstacle, contextBytes } of shown) {
      const found = contextBytes > 0 && (await this.heldBy(owned, part.file));
      if (!found) continue;
      const key = `${found.holding.contentId} ${obstacle === null}`;
      let content = obstacle === null && reader === "person" ? {} : cache.get(key);
      const read = content ? undefined : await this.open(found);
      if (read) {
        content = obstacle === null ? { data: read.bytes.toString("base64") } : { text: read.text };
        cache.set(key, content);
      }
      if (content) contents.set(part.file.id, { ...contents.get(part.file.id), ...content });
    }
    return contents;
  }

  private async hold(sources: Opened[], task: Holder): Promise<Hold> {
    const { store } = this.deps;
    const owner = await this.ownerOf(task);
    const held: Holding[] = [];
    for (const { holding, file, key } of sources) {
      const own = { ownerRef: owner.ref, sealed: sealDescription(owner, { file, key }), agents: [task.agent] };
      const next = { ...holding, ...own, expiresAt: this.expiry(), taskId: task.id };
      // Another task may have got the upload meanwhile, and is then the one to share it.
      for (let [from, attempt] = [holding, 1]; !(await store.share(from, next)); attempt++) {
        if (attempt === SHARE_ATTEMPTS) throw noSuchFile(file.id);
        from = usableBy(await this.visible(file.id), owner.ref).holding;
      }
      held.push(next);
    }
    const onAll = async (work: (holding: Holding) => Promise<void>) => void (await Promise.allSettled(held.map(work)));
    return {
      keep: () => onAll(store.keep),
      yieldTo: (winner) => onAll(ownerRefOf(winner) === owner.ref ? store.keep : store.remove),
    };
  }

  private async ownerOf(owned: Owned): Promise<Owner> {
    return (await livingOwner(this.deps.log, owned)) ?? this.deps.log.keyring.deployment;
  }

  private expiry(): Instant {
    return this.deps.log.clock.now() + this.deps.deployment().uploadsExpireMs;
  }

  private async store(given: NewFile, owner: Owner, terms: Pick<Holding, "expiresAt" | "taskId" | "agents">) {
    const { log, store, deployment, limits } = this.deps;
    if (given.bytes.length > limits.fileBytes) throw new LimitError("The file is too large", "fileBytes", limits);
    const { content, about } = redacted(given, await deployment().inspect(given), scrubOf(log.redaction()));
    const digest = sha256(content.bytes);
    // The same file has the same id for one owner, and so is stored once. An upload with no subject has no owner yet.
    const hasOwner = terms.taskId !== null || isSubject(owner);
    const id = hasOwner ? nameFor(owner, "file", digest, about.type, about.name) : randomId();
    const file = { id, ...about, bytes: content.bytes.length, sha256: digest };
    const description = { file, key: randomBytes(32).toString("base64") };
    const sealed = sealDescription(owner, description);
    const holding = { id, ownerRef: owner.ref, contentId: randomId(), sealed, ...terms };
    await store.put(holding, sealContent(description, content));
    return file;
  }

  /** The holdings of a file that the scope has. It throws if there are none. */
  private async visible(id: string): Promise<[Opened, ...Opened[]]> {
    const { log, store } = this.deps;
    const user = log.scope?.user;
    const found: Opened[] = [];
    for (const holding of isName(id) ? await store.holdings(id) : []) {
      const hasExpired = holding.taskId === null && (holding.expiresAt ?? Infinity) <= log.clock.now();
      const isAllowed = !user || holding.agents.some((agent) => agent === ANY_AGENT || user.agents.includes(agent));
      const opened =
        !hasExpired && isAllowed && (await covers(log.scope, holding.ownerRef)) && (await this.opened(holding));
      if (opened) found.push(opened);
    }
    const [first, ...rest] = found;
    if (!first) throw noSuchFile(id);
    return [first, ...rest];
  }

  private async heldBy(owned: Owned, file: Attachment): Promise<Opened | undefined> {
    const { log, store } = this.deps;
    const [holding] = await store.holdings(file.id, ownerRefOf(owned) ?? log.keyring.deployment.ref);
    const opened = holding && (await this.opened(holding));
    return opened?.file.sha256 === file.sha256 ? opened : undefined;
  }

  private async opened(holding: Holding): Promise<Opened | undefined> {
    const owner = await this.deps.log.keyring.byRef(holding.ownerRef);
    const description = owner && openDescription(owner, holding);
    return owner && description && { ...description, holding, owner };
  }

  private async open(found: Opened): Promise<Content | undefined> {
    return openContent(found, await this.deps.store.content(found.holding.contentId));
  }
}

/** A subject's file stays with that subject, so that erasing them leaves no copy. No file leaves its tenant. */
function usableBy(holdings: [Opened, ...Opened[]], ownerRef: string | null): Opened {
  const { id } = holdings[0].file;
  const inTenant = holdings.filter(({ owner }) => tenantOfRef(owner.ref) === tenantOfRef(ownerRef));
  if (inTenant.length === 0) throw badInput(`The file ${id} was not uploaded in the task's tenant.`);
  const own = inTenant.find(({ owner }) => owner.ref === ownerRef);
  const usable = own ?? inTenant.find(({ owner }) => !isSubject(owner));
  if (!usable) throw badInput(`The file ${id} belongs to a subject, so only that subject's tasks can have it.`);
  return usable;
}

/** A text file is stored redacted, like any text. Other bytes cannot be, so only the text that is read from them is. */
function redacted(given: NewFile, { text, isText, ...found }: Inspection, scrub: Scrub) {
  const bytes = Buffer.from(given.bytes.buffer, given.bytes.byteOffset, given.bytes.byteLength);
  const scrubbed = scrub(text ?? "");
  const isChanged = text !== undefined && scrubbed !== text;
  const about = {
    ...found,
    name: scrub(found.name),
    ...(scrubbed !== "" && { textBytes: Buffer.byteLength(scrubbed) }),
    ...(isChanged && !isText && { redacted: true as const }),
  };
  return { about, content: { bytes: isChanged && isText ? Buffer.from(scrubbed) : bytes, text: scrubbed } };
}
