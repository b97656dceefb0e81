import type { Nodes, Root, RootContent } from "mdast";

/** A remark plugin. The model read all of a message, so whatever Markdown would drop or change is shown to its reader too. */
export const hideNothing = () => (tree: Root, file: { value: unknown }) => reveal(tree, String(file.value));

function reveal(node: Nodes, source: string): void {
  if (!("children" in node)) return;
  for (const child of node.children) reveal(child, source);
  (node.children as RootContent[]) = node.children.flatMap((child) => revealed(child, source));
}

const aside = (value: string): RootContent => ({ type: "paragraph", children: [{ type: "inlineCode", value }] });

function revealed(node: RootContent, source: string): RootContent[] {
  const [from = 0, to = 0] = [node.position?.start.offset, node.position?.end.offset];
  const written = source.slice(from, to);
  switch (node.type) {
    case "definition":
      return [node, aside(written)];
    case "footnoteDefinition":
      return [aside(written)];
    case "footnoteReference":
      return [{ type: "text", value: written }];
    case "code":
      return node.lang ? [aside(`${node.lang} ${node.meta ?? ""}`.trim()), node] : [node];
    case "table": {
      // A row's cells beyond the header's are dropped, unless the table has that many columns.
      const length = Math.max(...node.children.map((row) => row.children.length));
      return [{ ...node, align: Array.from({ length }, (_, column) => node.align?.[column] ?? null) }];
    }
    case "emphasis":
    case "strong":
      // As in 2*3*4.
      return /\d/.test(source[from - 1] ?? "") && /\d/.test(source[to] ?? "")
        ? [{ type: "text", value: written }]
        : [node];
    case "list": {
      const numbers = node.children.map((item) => Number.parseInt(source.slice(item.position?.start.offset), 10));
      // A list whose items all have one number counts by itself.
      if (!node.ordered || new Set(numbers).size === 1) return [node];
      return [
        {
          ...node,
          children: node.children.map((item, index) => ({
            ...item,
            data: { hProperties: { value: String(numbers[index]) } },
          })),
        },
      ];
    }
    default:
      return [node];
  }
}
