import cors from "cors";
import { type Request, type Response, Router } from "express";
import pLimit from "p-limit";
import { badInput, PerdureError } from "../../domain/core/errors.ts";
import type { Attachments } from "../../runtime/attachments/attachments.ts";
import type { Limits } from "../../runtime/core/limits.ts";
import { LimitError } from "../../runtime/core/limits.ts";
import type { Context } from "../core/context.ts";
import { logRefusals, requirePermission } from "../core/permissions.ts";
import type { RouteDeps } from "../transport/http.ts";
import { errorHandler } from "../transport/http.ts";
import { requireUnread } from "../transport/json-body.ts";
import { admitUpload } from "./upload.ts";

declare module "../core/services.ts" {
  interface Services {
    attachments: Attachments;
  }
}

/** A browser shows these without running anything. Any other file is a download. */
const PASSIVE = /^image\/(png|jpeg|gif|webp|avif)$|^audio\/(mpeg|mp4|ogg|wav|wave|x-wav|webm|flac|aac|x-m4a)$/;

/** The bodies of the uploads that are under way may together have this many times `limits.fileBytes`. */
const HELD_FILES_MAX = 16;

/** Serves `POST /files` and `GET /files/<id>`. */
export function filesRoute(deps: RouteDeps): Router {
  const held = { bytes: 0 };
  // Storing or reading a file makes several copies of it.
  const copying = pLimit(3);
  return Router()
    .use(cors({ origin: deps.origins, exposedHeaders: ["Content-Disposition"], maxAge: 600 }))
    .post("/", deps.authenticate, async (request, response) => {
      const store = await admitUpload(response.locals.context, request.query);
      if (request.is("multipart")) throw badInput("Send the file's bytes as the body, and not as a form.");
      if ((request.get("Content-Encoding") ?? "identity") !== "identity")
        throw badInput("Send the file with no Content-Encoding.");
      requireUnread(request);
      const bytes = await readBody(request, response, held, deps.limits);
      response.json(await copying(() => store(bytes, request.get("Content-Type"))));
    })
    .get("/:id", deps.authenticate, async (request, response) => {
      const context: Context = response.locals.context;
      await logRefusals(context, "download", {}, () => requirePermission(context, "follow", "A download"));
      const { file, bytes } = await copying(() => context.services.attachments.download(String(request.params.id)));
      response.attachment(file.name);
      if (PASSIVE.test(file.type))
        response.set("Content-Disposition", response.get("Content-Disposition")?.replace("attachment", "inline"));
      response.setHeader("Content-Type", file.type);
      response.set({ "X-Content-Type-Options": "nosniff", "Content-Security-Policy": "default-src 'none'; sandbox" });
      response.set("Content-Length", String(bytes.length)).end(bytes);
    })
    .use(errorHandler(deps));
}

/** Express's own reader answers only once a body that is too large has arrived whole. */
async function readBody(
  request: Request,
  response: Response,
  held: { bytes: number },
  limits: Limits,
): Promise<Buffer> {
  const tooLarge = () => new LimitError("The file is too large", "fileBytes", limits);
  const chunks: Buffer[] = [];
  let bytes = 0;
  response.once("close", () => {
    held.bytes -= bytes;
  });
  try {
    if (Number(request.get("Content-Length")) > limits.fileBytes) throw tooLarge();
    for await (const chunk of request.iterator({ destroyOnReturn: false })) {
      if (response.closed) throw new Error("The connection has closed.");
      bytes += chunk.length;
      held.bytes += chunk.length;
      if (bytes > limits.fileBytes) throw tooLarge();
      if (held.bytes > HELD_FILES_MAX * limits.fileBytes)
        throw new PerdureError("UNAVAILABLE", "Too many uploads are under way. Try again shortly.");
      chunks.push(chunk);
    }
  } catch (error) {
    throw error instanceof PerdureError ? error : badInput("The upload broke off.");
  } finally {
    request.resume();
  }
  return Buffer.concat(chunks);
}
