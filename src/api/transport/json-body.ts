import express, { type Request, type RequestHandler } from "express";
import { badInput, messageOf } from "../../domain/core/errors.ts";
import type { Limits } from "../../runtime/core/limits.ts";
import { checkValueCount } from "../core/limits.ts";

/** Reads a JSON body as text first, so that its values are counted before a parser makes them. */
export function jsonBody(limits: Limits): RequestHandler[] {
  const parse: RequestHandler = (request, _response, next) => {
    // A server that embeds Perdure may have parsed the body already.
    const text = typeof request.body === "object" ? JSON.stringify(request.body) : request.body || "{}";
    checkValueCount("The request", text, limits);
    try {
      request.body = JSON.parse(text) ?? {};
    } catch (error) {
      throw badInput(`The request body cannot be read: ${messageOf(error)}`);
    }
    next();
  };
  return [express.text({ type: "application/json", limit: limits.requestBytes }), parse];
}

/** For a route that needs the exact bytes of a body. */
export function requireUnread(request: Request): void {
  if (request.readableDidRead)
    throw badInput("The server's own body parser has read this request. Mount Perdure's handler before that parser.");
}
