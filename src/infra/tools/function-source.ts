import { type AnyNode, type Function as FunctionNode, parse } from "acorn";
import { fullAncestor } from "acorn-walk";

/** A part of a function, with the parts around it, the nearest first. */
export interface Part {
  node: AnyNode;
  around: AnyNode[];
}

/** Gives a function's parts in the order of evaluation, each after its own parts. A bound or native function has none. */
export function parseFunction(source: string): { params: FunctionNode["params"]; parts: Part[] } {
  // A method's source is no expression by itself.
  const code = methodIn(`({ method: ${source} })`) ?? methodIn(`({ ${source} })`);
  const parts: Part[] = [];
  if (code)
    fullAncestor(code, (node, _state, ancestors) => parts.push({ node, around: ancestors.slice(1, -1).reverse() }));
  return { params: code?.params ?? [], parts };
}

function methodIn(text: string): FunctionNode | undefined {
  try {
    const [statement] = parse(text, { ecmaVersion: "latest", sourceType: "module", checkPrivateFields: false }).body;
    const object = statement?.type === "ExpressionStatement" ? statement.expression : undefined;
    const [member] = object?.type === "ObjectExpression" ? object.properties : [];
    return member?.type === "Property" && isFunction(member.value) ? member.value : undefined;
  } catch {
    return undefined;
  }
}

export const isNamed = (node: AnyNode | null | undefined, name: string): boolean =>
  node?.type === "Identifier" && node.name === name;

export const isFunction = (node: AnyNode): node is AnyNode & FunctionNode => "params" in node;

export const isWithin = (inner: AnyNode, outer: AnyNode): boolean =>
  inner.start >= outer.start && inner.end <= outer.end;

export function textOf(node: AnyNode | undefined): string | undefined {
  if (node?.type === "TemplateLiteral" && node.expressions.length === 0)
    return node.quasis[0]?.value.cooked ?? undefined;
  return node?.type === "Literal" && typeof node.value === "string" ? node.value : undefined;
}

const SEQUENTIAL: readonly AnyNode["type"][] = [
  "BlockStatement",
  "ExpressionStatement",
  "VariableDeclaration",
  "VariableDeclarator",
  "ReturnStatement",
  "AwaitExpression",
  "CallExpression",
  "NewExpression",
  "MemberExpression",
  "ChainExpression",
  "Property",
  "ArrayExpression",
  "ObjectExpression",
  "TemplateLiteral",
  "BinaryExpression",
  "UnaryExpression",
  "SpreadElement",
];

/** Whether the part is evaluated whenever the code gets that far, and an error in it ends the function. */
export function isUnconditional({ node, around }: Part): boolean {
  return around.every((outer) => {
    if (outer.type === "AssignmentExpression") return outer.operator === "=";
    if (outer.type !== "TryStatement") return SEQUENTIAL.includes(outer.type);
    const [last, ...earlier] = outer.handler?.body.body.toReversed() ?? [];
    const rethrows = last?.type === "ThrowStatement" && earlier.every(({ type }) => SEQUENTIAL.includes(type));
    return isWithin(node, outer.block) && (!outer.handler || rethrows);
  });
}

/** Whether the part may be evaluated again, or later than its place says, or be followed by a handler of its error. */
export function isOutOfOrder({ around }: Part): boolean {
  return around.some((outer) => isFunction(outer) || /^(For|While|DoWhile|Try|Class)/.test(outer.type));
}

export function mayChangeThings(node: AnyNode): boolean {
  if (node.type === "UnaryExpression") return node.operator === "delete";
  return /^(Call|New|TaggedTemplate|Import|Assignment|Update)Expression$|^ForOfStatement$/.test(node.type);
}
