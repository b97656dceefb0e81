import type { ReactNode } from "react";
import { humanize } from "./format.ts";
import { Empty } from "./page.tsx";

interface Props<Row> {
  rows: readonly Row[];
  columns: Record<string, (row: NoInfer<Row>) => ReactNode>;
  /** The column that gets the room that is left. */
  wide?: string;
  empty: string;
}

const keyOf = ({ id, name, tenant }: { id?: string; name?: string; tenant?: string | null }) =>
  id ?? (name && `${name} ${tenant}`);

/** On a narrow screen, each row becomes a block of labelled values. */
export function Table<Row extends object>({ rows, columns, wide, empty }: Props<Row>) {
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  const cells = Object.entries(columns);
  return (
    <table className="table">
      <thead>
        <tr>
          {cells.map(([name]) => (
            <th key={name} scope="col">
              {humanize(name)}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row, index) => (
          <tr key={keyOf(row) ?? index}>
            {cells.map(([name, cell]) => (
              <td key={name} data-label={humanize(name)} className={name === wide ? "wide" : undefined}>
                {cell(row)}
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** The column for tenants, which is there only if the rows may be of several and one has any. */
export function tenantColumn<Row>(
  showsTenants: boolean,
  rows: readonly Row[],
  tenant: (row: Row) => string | null,
): Props<Row>["columns"] {
  return showsTenants && rows.some(tenant) ? { tenant } : {};
}
