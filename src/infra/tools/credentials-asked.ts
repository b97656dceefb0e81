/**
 * Reads from a tool's source when it asks for credentials. Nothing else can tell whether code has changed anything
 * before it asks, since synchronous work leaves no trace.
 */

import type { AnyNode, CallExpression } from "acorn";
import {
  isFunction,
  isNamed,
  isOutOfOrder,
  isUnconditional,
  isWithin,
  mayChangeThings,
  type Part,
  parseFunction,
  textOf,
} from "./function-source.ts";

export interface CredentialsAsked {
  /** The names that the function cannot do its work without. */
  always: string[];
  /** How many of its requests for credentials come before all of its work, whichever path it takes. */
  first: number;
}

interface Ask extends Part {
  node: CallExpression;
}

interface Source {
  parts: Part[];
  asks: Ask[];
  /** The places at which the function hands on the means to ask, to code that cannot be seen here. */
  handovers: Part[];
}

export function credentialsAskedIn(text: string): CredentialsAsked {
  const source = sourceOf(text);
  return { always: namesAlwaysAsked(source), first: asksBeforeWork(source) };
}

function sourceOf(text: string): Source {
  const { params, parts } = parseFunction(text);
  const [, context] = params;
  const isContext = (node?: AnyNode | null) => context?.type === "Identifier" && isNamed(node, context.name);
  const taken = parts.flatMap(({ node }) =>
    node.type === "VariableDeclarator" && isContext(node.init) ? node.id : [],
  );
  const patterns = [context, ...taken].flatMap((each) => (each?.type === "ObjectPattern" ? each.properties : []));
  const aliases = patterns.flatMap((each) => {
    if (each.type === "RestElement") return each.argument;
    return isNamed(each.key, "credential") ? each.value : [];
  });
  const isAsker = (node: AnyNode) =>
    node.type === "MemberExpression"
      ? isContext(node.object) && (node.computed || isNamed(node.property, "credential"))
      : aliases.some((alias) => alias !== node && alias.type === "Identifier" && isNamed(node, alias.name));
  const isAsk = ({ callee }: CallExpression) => isAsker(callee) && !("computed" in callee && callee.computed);
  const asks = parts.filter((part): part is Ask => part.node.type === "CallExpression" && isAsk(part.node));
  const handovers = parts.filter(({ node, around: [parent] }) => {
    if (isAsker(node)) return !asks.some((ask) => ask.node.callee === node && !ask.around.some(isFunction));
    if (isNamed(node, "arguments")) return true;
    const isRead = parent?.type === "MemberExpression" && parent.object === node;
    const isTakenApart = parent?.type === "VariableDeclarator" && parent.id.type === "ObjectPattern";
    return isContext(node) && node !== context && !isRead && !isTakenApart;
  });
  return { parts, asks, handovers };
}

/** A branch that may ask and then returns is another way to do the work. A mere guard is none. */
function namesAlwaysAsked({ parts, asks, handovers }: Source): string[] {
  const [choice] = [...asks, ...handovers]
    .filter((part) => !isUnconditional(part))
    .sort((a, b) => a.node.end - b.node.end);
  const exit = parts.find(
    ({ node, around }) =>
      node.type === "ReturnStatement" && !around.some(isFunction) && choice && node.end >= choice.node.end,
  );
  return asks
    .filter((ask) => isUnconditional(ask) && waitingFor(ask) && ask.node.start < (exit?.node.end ?? Infinity))
    .flatMap(({ node }) => textOf(node.arguments[0]) ?? []);
}

function asksBeforeWork({ parts, asks, handovers }: Source): number {
  const mayAskIn = (outer: AnyNode) => [...asks, ...handovers].some(({ node }) => isWithin(node, outer));
  // An inner function that asks can be called from above its declaration.
  const isHoisted = handovers.some(({ around }) => around.some(({ type }) => type === "FunctionDeclaration"));
  const isLastAct = (outer: AnyNode) => /^(Return|Throw)Statement$/.test(outer.type) && !mayAskIn(outer) && !isHoisted;
  const isWork = (part: Part) => mayChangeThings(part.node) && !part.around.some(isFunction);
  const hasWorkIn = (waited: AnyNode) =>
    parts.some(
      (other) =>
        isWork(other) && isWithin(other.node, waited) && other.node !== waited && !asks.some((ask) => ask === other),
    );
  const clean: Ask[] = [];
  const gathered = new Set<AnyNode>();
  for (const part of parts) {
    const ask = asks.find((each) => each === part && !isOutOfOrder(each));
    const waited = ask && waitingFor(ask);
    if (ask && waited && !hasWorkIn(waited)) {
      clean.push(ask);
      if (!isThen(waited)) gathered.add(waited);
    } else if (handovers.includes(part)) break;
    else if (isWork(part) && !gathered.has(part.node) && (isOutOfOrder(part) || !part.around.some(isLastAct))) break;
  }
  const isAll = clean.length === asks.length && handovers.length === 0;
  return isAll ? clean.length : clean.filter(isUnconditional).length;
}

const isThen = (node: AnyNode) =>
  node.type === "CallExpression" && node.callee.type === "MemberExpression" && isNamed(node.callee.property, "then");

/** The promise that the function waits for at once, and that this one's rejection rejects: itself, or one made of it. */
function waitingFor({ node, around }: Part): AnyNode | undefined {
  const [parent, call, ...further] = around;
  if (parent?.type === "ChainExpression") return waitingFor({ node, around: around.slice(1) });
  if (!parent || parent.type === "AwaitExpression" || parent.type === "ReturnStatement") return node;
  if (call?.type !== "CallExpression" || call.callee.type !== "MemberExpression") return undefined;
  const { object, property } = call.callee;
  const isChained = object === node && isThen(call) && call.arguments.length === 1;
  const isGathered = parent.type === "ArrayExpression" && isNamed(object, "Promise") && isNamed(property, "all");
  return isChained || isGathered ? waitingFor({ node: call, around: further }) : undefined;
}
