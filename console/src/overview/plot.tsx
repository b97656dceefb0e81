import { sum } from "../components/format.ts";
import { Card, Empty } from "../components/page.tsx";

interface Props {
  title: string;
  days: string[];
  /** Stacked, the first at the bottom. */
  series: { name: string; tone: string; values: number[] }[];
  show(value: number): string;
  empty: string;
}

export function Plot({ title, days, series, show, empty }: Props) {
  const top = Math.max(...days.map((_, index) => sum(series.map(({ values }) => values[index] ?? 0))));
  const legend = series.map(({ name, tone, values }) => (
    <span key={name} className={`legend ${tone}`}>
      {name}: {show(sum(values))}
    </span>
  ));
  const said = (index: number) =>
    `${days[index]}: ${series.map(({ name, values }) => `${name} ${show(values[index] ?? 0)}`).join(", ")}`;
  return (
    <Card title={title}>
      {top === 0 ? (
        <Empty>{empty}</Empty>
      ) : (
        <>
          <div className="axis">
            <span>{show(top)}</span>
          </div>
          <div className="plot" role="img" aria-label={`${title} by day. The table below has the figures.`}>
            {days.map((day, index) => (
              <div key={day} title={said(index)}>
                {series.map(({ name, tone, values }) => (
                  <i key={name} className={tone} style={{ height: `${(100 * (values[index] ?? 0)) / top}%` }} />
                ))}
              </div>
            ))}
          </div>
          <div className="axis">
            <span>{days[0]}</span>
            <span>{days.at(-1)}</span>
          </div>
          <div className="actions">{legend}</div>
        </>
      )}
    </Card>
  );
}
