import {
  type DocumentNode,
  type FieldNode,
  Kind,
  type OperationDefinitionNode,
  type SelectionSetNode,
  valueFromASTUntyped,
} from "graphql";
import { PerdureError } from "../../domain/core/errors.ts";
import { LimitError, type Limits } from "../../runtime/core/limits.ts";

/** graphql answers `__typename` without a resolver, so the request's quota cannot count it. */
const TYPENAME_ALIASES_MAX = 10;

/** Returns a function that visits each field, with fragments expanded. Inner fields get what `visit` returns. */
function walker({ definitions }: DocumentNode, onSelection = () => {}) {
  const fragments = new Map(
    definitions.flatMap((node) => (node.kind === Kind.FRAGMENT_DEFINITION ? [[node.name.value, node]] : [])),
  );
  // This also runs before validation, so it must survive a cycle of fragments.
  const open = new Set<SelectionSetNode>();
  return function walk<T>(set: SelectionSetNode | undefined, parent: T, visit: (node: FieldNode, parent: T) => T) {
    if (!set || open.has(set)) return;
    open.add(set);
    for (const node of set.selections) {
      onSelection();
      const holder = node.kind === Kind.FRAGMENT_SPREAD ? fragments.get(node.name.value) : node;
      walk(holder?.selectionSet, node.kind === Kind.FIELD ? visit(node, parent) : parent, visit);
    }
    open.delete(set);
  };
}

/** Runs before validation, whose work grows with the square of a field's repeats. */
export function checkFieldCounts(document: DocumentNode, limits: Limits): void {
  type FieldCount = { repeats: number; within: Map<string, FieldCount> };
  let selections = 0;
  let typenames = 0;
  const walk = walker(document, () => {
    if (++selections > limits.queryFields) throw new LimitError("The query has too many fields", "queryFields", limits);
  });
  const count = ({ alias, name }: FieldNode, { within }: FieldCount): FieldCount => {
    const key = (alias ?? name).value;
    const field = within.get(key) ?? { repeats: 0, within: new Map() };
    within.set(key, field);
    if (++field.repeats > limits.fieldRepeats)
      throw new LimitError(`The query repeats the field "${key}" too often`, "fieldRepeats", limits);
    if (alias && name.value === "__typename" && ++typenames > TYPENAME_ALIASES_MAX)
      throw new PerdureError("LIMIT_EXCEEDED", `A query has at most ${TYPENAME_ALIASES_MAX} aliases of __typename.`);
    return field;
  };
  for (const node of document.definitions) {
    if (node.kind === Kind.OPERATION_DEFINITION) walk(node.selectionSet, { repeats: 0, within: new Map() }, count);
  }
}

/** Call this after `checkFieldCounts`, which bounds the walk. Introspection is exempt, since graphql limits it. */
export function checkQueryDepth(document: DocumentNode, limits: Limits): void {
  const walk = walker(document);
  const descend = ({ name }: FieldNode, depth: number) => {
    if (depth >= limits.queryDepth) throw new LimitError("The query is too deep", "queryDepth", limits);
    return name.value.startsWith("__") ? -Infinity : depth + 1;
  };
  for (const node of document.definitions) {
    if (node.kind === Kind.OPERATION_DEFINITION) walk(node.selectionSet, 0, descend);
  }
}

interface Operation {
  document: DocumentNode;
  operation: OperationDefinitionNode;
  variables: Record<string, unknown> | null | undefined;
}

/**
 * Adds up the page sizes that a valid document asks for, before anything is read. A nested list counts only once here,
 * since most are far shorter than a page. The request's quota counts those as they are read.
 */
export function checkPageSizes({ document, operation, variables }: Operation, limits: Limits): void {
  const defaults = (operation.variableDefinitions ?? []).map(({ variable, defaultValue }) => [
    variable.name.value,
    defaultValue && valueFromASTUntyped(defaultValue),
  ]);
  const values = { ...Object.fromEntries(defaults), ...variables };
  let rows = 0;
  walker(document)(operation.selectionSet, undefined, (node) => {
    const given = node.arguments?.find(({ name }) => name.value === "first");
    const first = given && valueFromASTUntyped(given.value, values);
    // The list itself refuses a size that is out of range.
    if (typeof first === "number" && first > 0 && first <= limits.pageSize) rows += first;
  });
  if (rows > limits.rowsPerRequest) throw new LimitError(`The query asks for ${rows} rows`, "rowsPerRequest", limits);
}
