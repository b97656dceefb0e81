/**
 * Reads from a tool's source which credentials it is sure to ask for. Nothing else can tell whether code has changed
 * anything before it asks, since synchronous work leaves no trace.
 */

import { type AnyNode, type CallExpression, type Function as FunctionNode, type Pattern, parse } from "acorn";
import { fullAncestor } from "acorn-walk";

export interface CredentialsAsked {
  /** The names that the function asks for on every path on which it returns, and cannot do without. */
  always: string[];
  /** How many credentials it awaits, one after the other, before it does anything else. */
  first: number;
}

/** Whatever stands only within these is evaluated whenever the code gets that far, and nothing catches its errors. */
const UNCONDITIONAL = new Set<AnyNode["type"]>([
  ...([
    "BlockStatement",
    "ExpressionStatement",
    "VariableDeclaration",
    "VariableDeclarator",
    "ReturnStatement",
  ] as const),
  ...(["AwaitExpression", "CallExpression", "NewExpression", "MemberExpression", "SpreadElement", "Property"] as const),
  ...(["ArrayExpression", "ObjectExpression", "TemplateLiteral", "BinaryExpression", "UnaryExpression"] as const),
]);
const MAY_CHANGE_THINGS = new Set<AnyNode["type"]>([
  ...(["CallExpression", "NewExpression", "TaggedTemplateExpression", "ImportExpression", "ForOfStatement"] as const),
  ...(["AssignmentExpression", "UpdateExpression"] as const),
]);

export function credentialsAskedIn(source: string): CredentialsAsked {
  const asked: CredentialsAsked = { always: [], first: 0 };
  const code = functionIn(source);
  const context = code?.params[1];
  if (!code || !context) return asked;
  const aliases = aliasesIn(context);
  const isContext = (node?: AnyNode | null) => context.type === "Identifier" && isNamed(node, context.name);
  const isAsk = ({ callee }: CallExpression) =>
    callee.type === "MemberExpression"
      ? isContext(callee.object) && isNamed(callee.property, "credential")
      : aliases.some((alias) => isNamed(callee, alias));
  let [hasWorked, mayHaveReturned] = [false, false];
  // A node is visited after its parts, which is the order of evaluation.
  fullAncestor(code, (node, _state, ancestors) => {
    const around = ancestors.slice(1, -1).reverse();
    if (around.some(isFunction) || mayHaveReturned) return;
    if (node.type === "ReturnStatement") mayHaveReturned = true;
    if (node.type === "VariableDeclarator" && isContext(node.init)) aliases.push(...aliasesIn(node.id));
    const ask = node.type === "CallExpression" && isAsk(node) && around.every(isUnconditional) ? node : undefined;
    const waits = ask && waitingFor(ask, around);
    const [name] = ask?.arguments ?? [];
    if (waits && name?.type === "Literal" && typeof name.value === "string") asked.always.push(name.value);
    if (waits === "alone" && !hasWorked) asked.first++;
    else
      hasWorked ||= MAY_CHANGE_THINGS.has(node.type) || (node.type === "UnaryExpression" && node.operator === "delete");
  });
  return asked;
}

/** How the promise is waited for, if its rejection ends the function. `around` has its ancestors, the nearest first. */
function waitingFor(promise: AnyNode, around: AnyNode[]): "alone" | "among others" | undefined {
  const [parent, call, ...further] = around;
  if (!parent || parent.type === "AwaitExpression" || parent.type === "ReturnStatement") return "alone";
  if (call?.type !== "CallExpression" || call.callee.type !== "MemberExpression") return undefined;
  const { object, property } = call.callee;
  const isThen = object === promise && isNamed(property, "then") && call.arguments.length === 1;
  const isAll = parent.type === "ArrayExpression" && isNamed(object, "Promise") && isNamed(property, "all");
  if (isThen) return waitingFor(call, further);
  return isAll && waitingFor(call, further) ? "among others" : undefined;
}

/** A method's source is no expression by itself. A bound or native function has no source. */
function functionIn(source: string): FunctionNode | undefined {
  for (const text of [`({ method: ${source} })`, `({ ${source} })`]) {
    try {
      const [statement] = parse(text, { ecmaVersion: "latest", sourceType: "module", checkPrivateFields: false }).body;
      const object = statement?.type === "ExpressionStatement" ? statement.expression : undefined;
      const [member] = object?.type === "ObjectExpression" ? object.properties : [];
      if (member?.type === "Property" && isFunction(member.value)) return member.value;
    } catch {
      // The next form may fit.
    }
  }
  return undefined;
}

/** The names to which a pattern gives the context's `credential`. */
function aliasesIn(pattern: Pattern): string[] {
  return (pattern.type === "ObjectPattern" ? pattern.properties : []).flatMap((each) =>
    each.type === "Property" && isNamed(each.key, "credential") && each.value.type === "Identifier"
      ? each.value.name
      : [],
  );
}

const isNamed = (node: AnyNode | null | undefined, name: string) => node?.type === "Identifier" && node.name === name;

const isFunction = (node: AnyNode): node is AnyNode & FunctionNode => "params" in node;

const isUnconditional = (node: AnyNode) =>
  UNCONDITIONAL.has(node.type) || (node.type === "AssignmentExpression" && node.operator === "=");
