import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import cors from "cors";
import { Router } from "express";
import { coerceInputValue, type GraphQLInputObjectType, type GraphQLSchema } from "graphql";
import { z } from "zod";
import { noSuchSubject } from "../../../domain/audit/subject.ts";
import { badInput, parseInput } from "../../../domain/core/errors.ts";
import { asObject, jsonObject } from "../../../domain/core/json.ts";
import { tenantOf } from "../../../domain/log/tenant.ts";
import type { ExportRecord } from "../../../runtime/audit/trail.ts";
import type { Damage } from "../../../runtime/log/damage.ts";
import type { Context } from "../../core/context.ts";
import { ownSubject } from "../../core/end-users.ts";
import { checkInputs } from "../../core/input-limits.ts";
import { jsonArgument } from "../../core/limits.ts";
import { logRefusals, requirePermission } from "../../core/permissions.ts";
import { UNKNOWN_SUBJECT } from "../../tasks/criteria.ts";
import { callCriteria, eventCriteria } from "../../tasks/filters.ts";
import { requireTenant } from "../../tenants/known.ts";
import { errorHandler, type RouteDeps } from "../../transport/http.ts";
import { jsonBody } from "../../transport/json-body.ts";
import { asCsv, asJsonLines } from "./formats.ts";
import { DAMAGE_HEADER, withOmissions } from "./omissions.ts";
import { ownRecords } from "./own-data.ts";
import { periodExport, periodRequest, requireWholeLog } from "./period.ts";
import { callRecords, eventRecords } from "./records.ts";
import { taskReport } from "./report.ts";
import { usageRecords } from "./usage.ts";

const TYPES = { jsonl: "application/jsonl", csv: "text/csv", html: "text/html" };
const format = z.enum(["jsonl", "csv"]).default("jsonl");

const tenant = z.string().nullish();
const requestSchema = z.discriminatedUnion("what", [
  z.strictObject({ what: z.enum(["events", "calls", "usage"]), format, tenant, filter: jsonObject.default({}) }),
  z.strictObject({ what: z.literal("subject"), format, tenant, subject: z.string() }),
  z.strictObject({ what: z.literal("tenant"), format, tenant }),
  z.strictObject({ what: z.enum(["report", "bundle"]), tenant, task: z.string() }),
  periodRequest,
]);
type ExportRequest = z.output<typeof requestSchema>;

/** Reads a request, and gives it with the context of its tenant. An end user may export only their own data. */
async function admit(body: unknown, context: Context): Promise<[ExportRequest, Context]> {
  const { principal, services } = context;
  if (principal.subject === undefined || asObject(body).what !== "subject")
    requirePermission(context, "audit", "An export");
  const request = parseInput(requestSchema, jsonArgument("body", body, services.limits));
  if (request.what === "subject") ownSubject(principal, request.subject);
  if (request.what === "period") requireWholeLog(request, context);
  const filtered = "filter" in request ? request.filter.tenant : undefined;
  const named = await context.inTenant(typeof filtered === "string" ? filtered : request.tenant);
  if (!("task" in request)) return [request, named];
  // The export of a task is logged in that task's tenant.
  return [request, named.narrowed(tenantOf(await named.services.reader.require(request.task)))];
}

/** Serves `POST /export` as a stream. The export is recorded in the audit trail before its first byte is sent. */
export function exportRoute(deps: RouteDeps): Router {
  return Router()
    .use(cors({ origin: deps.origins, exposedHeaders: ["Perdure-Count", DAMAGE_HEADER], maxAge: 600 }))
    .post("/", deps.authenticate, ...jsonBody(deps.limits), async (request, response) => {
      const caller: Context = response.locals.context;
      const [asked, context] = await logRefusals(caller, "export", { tenant: asObject(request.body).tenant }, () =>
        admit(request.body, caller),
      );
      await requireKnownTenant(asked, context);
      const { extension, chunks, count, about, damaged } = await prepare(asked, context, deps.schema);
      await context.services.logExport(context.principal, {
        what: asked.what,
        format: extension,
        task: null,
        filteredBy: [],
        ...about,
      });
      const first = await chunks.next();
      const damageHeader = () => (damaged?.length ? { [DAMAGE_HEADER]: String(damaged.length) } : {});
      const name = ["perdure", asked.what, ...("task" in about ? [about.task] : [])].join("-");
      response.attachment(`${name}.${extension}`).type(`${TYPES[extension]}; charset=utf-8`);
      response
        .set({ "X-Content-Type-Options": "nosniff", ...(count !== undefined && { "Perdure-Count": String(count) }) })
        .set(damageHeader())
        .write(first.value ?? "");
      // A failure from here on cuts the connection, so that a partial export never looks complete.
      const rest = Readable.from(chunks).once("end", () => response.addTrailers(damageHeader()));
      await pipeline(rest, response).catch(
        (err) => err.code === "ERR_STREAM_PREMATURE_CLOSE" || deps.logger.error({ err }, "An export failed"),
      );
    })
    .use(errorHandler(deps));
}

interface Prepared {
  extension: keyof typeof TYPES;
  chunks: AsyncGenerator<string>;
  /** What the audit trail says of the export. */
  about: Partial<ExportRecord> & Pick<ExportRecord, "subjectRef">;
  count?: number | undefined;
  damaged?: Damage[];
}

async function prepare(request: ExportRequest, context: Context, schema: GraphQLSchema): Promise<Prepared> {
  const { services } = context;
  if (request.what === "period") return periodExport(request, context);
  if ("task" in request) {
    const task = await services.reader.require(request.task);
    const about = { task: task.id, subjectRef: task.subjectRef };
    if (request.what === "report") return { extension: "html" as const, about, chunks: taskReport(services, task) };
    return { extension: "jsonl" as const, about, chunks: asJsonLines(services.proofs.evidenceFor(task)) };
  }

  const given = "filter" in request ? request.filter : request.what === "subject" ? { subject: request.subject } : {};
  const isCalls = request.what === "calls";
  const type = schema.getType(isCalls ? "ToolCallFilter" : "EventFilter") as GraphQLInputObjectType;
  const filter = coerceInputValue(given, type, (path, _value, error) => {
    throw badInput(`${["filter", ...path].join(".")}: ${error.message}`);
  }) as object;
  checkInputs(Object.values(type.getFields()), filter, services.limits, type.name);
  const criteria = await (isCalls ? callCriteria : eventCriteria)(filter, context);
  const { agents } = context.principal;
  if (request.what === "subject" && !criteria.subjectRef && !agents)
    throw noSuchSubject(services.log.tenantRef !== null);
  const list = {
    calls: callRecords,
    usage: usageRecords,
    events: eventRecords,
    subject: eventRecords,
    tenant: eventRecords,
  }[request.what];
  const readable = agents
    ? ownRecords(services, criteria.subjectRef ?? UNKNOWN_SUBJECT, agents)
    : await list(services, criteria);
  const { records, damaged } = await withOmissions(readable, request.format, () =>
    services.readModels.damaged.list(criteria.subjectRef),
  );
  return {
    damaged,
    extension: request.format,
    count: records.count,
    about: { subjectRef: criteria.subjectRef || null, filteredBy: Object.keys(given) },
    chunks: request.format === "csv" ? asCsv(records) : asJsonLines(records.pages),
  };
}

/** The export is logged in its tenant, which would make a tenant of a mistyped name. */
async function requireKnownTenant(request: ExportRequest, context: Context): Promise<void> {
  if ("task" in request) return;
  const name = await context.services.log.tenantName();
  if (name === null && request.what === "tenant") throw badInput('Name the tenant to export in "tenant".');
  if (name !== null && context.spansTenants) await requireTenant(context, name);
}
