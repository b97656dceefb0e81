import type { ReactNode } from "react";
import { useRef, useState } from "react";
import { navigate, useSearch } from "wouter/use-browser-location";
import { addressOf, useUrlState, type Values } from "../api/hooks.ts";
import { Field, labelled, type Options, Select, TypedContext, valuesOf } from "./fields.tsx";
import { truncate } from "./format.ts";
import { BadAddress } from "./page.tsx";

export interface Filter {
  label: string;
  /** The value when the address has none. */
  initial?: string;
  options?: Options;
  /** Labels the choice of no option. */
  any?: string;
  /** Whether the address may name a value that is not an option, such as an agent that is no longer deployed. */
  open?: boolean;
  type?: "search" | "date";
  required?: boolean;
  form?: { pattern: string; example: string };
}

interface Props {
  /** By the name that each has in the address. */
  filters: Record<string, Filter | false>;
  submit?: string;
  /**
   * More buttons. `apply` puts what is typed in the address and returns it, or throws if it is not valid.
   * `applied` is what the address says, unless that has a problem.
   */
  beside?(apply: () => Values, applied: Values | undefined): ReactNode;
  children(values: Values): ReactNode;
}

/**
 * A form of filters, and what they select. The address is the only source of both: whatever changes it, the fields show
 * its values again, and applying the form leaves nothing of the last address behind.
 */
export function Filtered({ filters, submit = "Search", beside, children }: Props) {
  const [address] = useUrlState();
  const search = useSearch();
  const form = useRef<HTMLFormElement>(null);
  const [edit, setEdit] = useState<{ search: string; typed: Values }>({ search, typed: {} });
  if (edit.search !== search) setEdit({ search, typed: {} });
  const fields = Object.entries(filters).flatMap(([name, filter]) =>
    filter ? [{ name, filter, ...read(filter, address[name]?.trim()) }] : [],
  );
  const problem = fields.find((field) => field.problem)?.problem;
  const applied: Values = Object.fromEntries(fields.map(({ name, value }) => [name, value]));
  function apply(): Values {
    if (!form.current?.reportValidity()) throw new Error("A filter is not valid.");
    const values = valuesOf(form.current);
    const next = addressOf(location.pathname, values);
    if (next !== location.pathname + location.search) navigate(next);
    return values;
  }
  const type = (changes: Values) => setEdit({ search, typed: { ...edit.typed, ...changes } });
  return (
    <>
      <form
        ref={form}
        className="filters"
        onSubmit={(event) => {
          event.preventDefault();
          apply();
        }}
      >
        <TypedContext.Provider value={{ typed: edit.typed, type }}>
          {fields.map((field) => (
            <FilterField key={field.name} {...field} />
          ))}
        </TypedContext.Provider>
        <button type="submit">{submit}</button>
        {beside?.(apply, problem ? undefined : applied)}
      </form>
      {problem ? <BadAddress problem={problem} /> : children(applied)}
    </>
  );
}

function FilterField({ name, filter, value }: { name: string; filter: Filter; value?: string }) {
  const { label, options, any, type, required, form } = filter;
  if (!options)
    return (
      <Field
        {...{ label, name, type, required }}
        defaultValue={value}
        pattern={form?.pattern}
        placeholder={form?.example}
      />
    );
  const offered = Object.fromEntries([...(value ? [[value, value]] : []), ...labelled(options)]);
  const isListed = labelled(options).some(([option]) => option === value);
  return <Select {...{ label, name, any }} options={isListed ? options : offered} defaultValue={value} />;
}

function read(filter: Filter, given: string | undefined): { value?: string; problem?: string } {
  const { label, initial, options, open, type, form } = filter;
  if (!given) return { value: initial };
  const refused = (wanted: string) => ({
    problem: `“${truncate(given, 80)}” is not a value of the filter ${label}, which takes ${wanted}.`,
  });
  if (options && !open) {
    const [value] = labelled(options).find(([option]) => option.toLowerCase() === given.toLowerCase()) ?? [];
    return value
      ? { value }
      : refused(
          `one of: ${labelled(options)
            .map(([, text]) => text)
            .join(", ")}`,
        );
  }
  if (type === "date" && !isDate(given)) return refused("a date such as 2031-01-31");
  return form && !new RegExp(`^${form.pattern}$`).test(given)
    ? refused(`a text such as ${form.example}`)
    : { value: given };
}

/** The round trip refuses a day that its month does not have. */
const isDate = (text: string) => /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text);
