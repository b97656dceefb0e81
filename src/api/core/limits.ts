import { type DocumentNode, Lexer, parse, Source, type Token, TokenKind } from "graphql";
import { badInput } from "../../domain/core/errors.ts";
import { inexactNumberProblem, type Json, nestsDeeperThan, toJson } from "../../domain/core/json.ts";
import { exceededJsonLimit } from "../../domain/core/json-size.ts";
import { LimitError, type Limits } from "../../runtime/core/limits.ts";
import { checkFieldCounts } from "./query-size.ts";

/** Levels that input objects, arguments or a protocol's envelope may add around a JSON value, which is measured exactly later. */
const WRAPPING_LEVELS = 8;
const OPENERS: string[] = [TokenKind.BRACE_L, TokenKind.BRACKET_L, TokenKind.PAREN_L];
const CLOSERS: string[] = [TokenKind.BRACE_R, TokenKind.BRACKET_R, TokenKind.PAREN_R];

/** Checks JSON text before it is parsed. Its depth is checked later, where the error can name the argument. */
export function checkValueCount(what: string, text: string, limits: Limits): void {
  if (exceededJsonLimit(text, { jsonValues: limits.jsonValues, jsonDepth: Infinity }))
    throw new LimitError(`${what} holds too many values`, "jsonValues", limits);
}

export function checkWrappedDepth(problem: string, value: unknown, limits: Limits): void {
  if (nestsDeeperThan(value, limits.jsonDepth + WRAPPING_LEVELS)) throw new LimitError(problem, "jsonDepth", limits);
}

/** Depth is checked before parsing, since the parser and the coercion of variables both recurse. */
export function checkRequestShape(
  { query, variables }: { query?: unknown; variables?: unknown },
  limits: Limits,
): void {
  checkWrappedDepth("The variables nest too deeply", variables, limits);
  if (typeof query !== "string") return;
  const open: string[] = [];
  let tokens = 0;
  for (const { kind, value } of tokensOf(query)) {
    if (kind === TokenKind.NAME && value.length > limits.nameBytes)
      throw new LimitError("A name in the query is too long", "nameBytes", limits);
    if (++tokens > limits.queryTokens) throw new LimitError("The query has too many tokens", "queryTokens", limits);
    if (OPENERS.includes(kind)) open.push(kind);
    else if (CLOSERS.includes(kind)) open.pop();
    if (open.length > limits.queryDepth + limits.jsonDepth + WRAPPING_LEVELS) {
      throw open.includes(TokenKind.PAREN_L)
        ? new LimitError("An argument nests too deeply", "jsonDepth", limits)
        : new LimitError("The query is too deep", "queryDepth", limits);
    }
  }
  const document = documentOf(query);
  if (document) checkFieldCounts(document, limits);
}

/** Returns undefined for a syntax error, which the transport reports with its location. */
function documentOf(query: string): DocumentNode | undefined {
  try {
    return parse(query, { noLocation: true });
  } catch {
    return undefined;
  }
}

function* tokensOf(query: string): Generator<Token> {
  const lexer = new Lexer(new Source(query));
  try {
    while (lexer.advance().kind !== TokenKind.EOF) yield lexer.token;
  } catch {
    // The parser reports the syntax error later, with its location.
  }
}

/** Tools act on these arguments, and parsing the request may have rounded a large numeric id in them. */
const PASSED_TO_TOOLS = ["arguments", "context", "result"];

/** Checks a JSON argument, and returns it as plain data. Returns undefined if it was left out or null. */
export function jsonArgument(name: string, value: unknown, limits: Limits): Json | undefined {
  if (nestsDeeperThan(value, limits.jsonDepth)) throw new LimitError(`"${name}" nests too deeply`, "jsonDepth", limits);
  const inexact = PASSED_TO_TOOLS.includes(name) && inexactNumberProblem(JSON.stringify(value ?? null));
  if (inexact) throw badInput(`"${name}": ${inexact}`);
  return value === undefined || value === null ? undefined : toJson(value);
}
