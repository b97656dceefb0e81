import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import cors from "cors";
import { Router } from "express";
import { coerceInputValue, type GraphQLInputObjectType, type GraphQLSchema } from "graphql";
import { z } from "zod";
import { noSuchSubject } from "../../../domain/audit/subject.ts";
import { badInput, describeIssues } from "../../../domain/core/errors.ts";
import { jsonObject } from "../../../domain/core/json.ts";
import { evidenceFor } from "../../../runtime/audit/evidence.ts";
import type { Context } from "../../core/context.ts";
import { checkInputs } from "../../core/input-limits.ts";
import { jsonArgument } from "../../core/limits.ts";
import { logRefusals, requirePermission } from "../../core/permissions.ts";
import { callCriteria, eventCriteria } from "../../tasks/filters.ts";
import { authenticateRequest, errorHandler, type TransportDeps } from "../../transport/http.ts";
import { jsonBody } from "../../transport/json-body.ts";
import { asCsv, asJsonLines } from "./formats.ts";
import { DAMAGE_HEADER, withOmissions } from "./omissions.ts";
import { callRecords, eventRecords } from "./records.ts";
import { taskReport } from "./report.ts";

const TYPES = { jsonl: "application/jsonl", csv: "text/csv", html: "text/html" };
const format = z.enum(["jsonl", "csv"]).default("jsonl");

const requestSchema = z.discriminatedUnion("what", [
  z.strictObject({ what: z.enum(["events", "calls"]), format, filter: jsonObject.default({}) }),
  z.strictObject({ what: z.literal("subject"), format, subject: z.string() }),
  z.strictObject({ what: z.enum(["report", "bundle"]), task: z.string() }),
]);

/** Serves `POST /export` as a stream. The export is recorded in the audit trail before its first byte is sent. */
export function exportRoute(deps: TransportDeps): Router {
  const { services } = deps;
  return Router()
    .use(cors({ origin: deps.origins, exposedHeaders: ["Perdure-Count", DAMAGE_HEADER], maxAge: 600 }))
    .post("/", authenticateRequest(deps), ...jsonBody(services.limits), async (request, response) => {
      const context: Context = response.locals.context;
      await logRefusals(context, "export", null, () => requirePermission(context, "audit", "An export"));
      const parsed = requestSchema.safeParse(jsonArgument("body", request.body, services.limits));
      if (!parsed.success) throw badInput(describeIssues(parsed.error).join("; "));
      const { extension, chunks, count, about, damaged } = await prepare(parsed.data, context, deps.schema);
      await services.trail.exported(context.principal, {
        what: parsed.data.what,
        format: extension,
        task: null,
        filteredBy: [],
        ...about,
      });
      const first = await chunks.next();
      const damageHeader = () => (damaged?.length ? { [DAMAGE_HEADER]: String(damaged.length) } : {});
      const name = ["perdure", parsed.data.what, ...("task" in about ? [about.task] : [])].join("-");
      response.attachment(`${name}.${extension}`).type(`${TYPES[extension]}; charset=utf-8`);
      response
        .set({ "X-Content-Type-Options": "nosniff", ...(count !== undefined && { "Perdure-Count": String(count) }) })
        .set(damageHeader())
        .write(first.value ?? "");
      // A failure from here on cuts the connection, so that a partial export never looks complete.
      const rest = Readable.from(chunks).once("end", () => response.addTrailers(damageHeader()));
      await pipeline(rest, response).catch(
        (err) => err.code === "ERR_STREAM_PREMATURE_CLOSE" || services.logger.error({ err }, "An export failed"),
      );
    })
    .use(errorHandler(services));
}

async function prepare(request: z.output<typeof requestSchema>, context: Context, schema: GraphQLSchema) {
  const { services } = context;
  if ("task" in request) {
    const task = await services.reader.require(request.task);
    const about = { task: task.id, subjectRef: task.subjectRef };
    if (request.what === "report") return { extension: "html" as const, about, chunks: taskReport(services, task) };
    return { extension: "jsonl" as const, about, chunks: asJsonLines(evidenceFor(services, task)) };
  }
  const given = request.what === "subject" ? { subject: request.subject } : request.filter;
  const isCalls = request.what === "calls";
  const type = schema.getType(isCalls ? "ToolCallFilter" : "EventFilter") as GraphQLInputObjectType;
  const filter = coerceInputValue(given, type, (path, _value, error) => {
    throw badInput(`${["filter", ...path].join(".")}: ${error.message}`);
  }) as object;
  checkInputs(Object.values(type.getFields()), filter, services.limits, type.name);
  const criteria = await (isCalls ? callCriteria : eventCriteria)(filter, context);
  if (request.what === "subject" && !criteria.subjectRef) throw noSuchSubject();
  const readable = await (isCalls ? callRecords : eventRecords)(services, criteria);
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
