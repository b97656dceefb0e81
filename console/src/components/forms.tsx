import type { ComponentProps, FormEvent, ReactNode } from "react";
import { useId, useRef, useState } from "react";
import { useSearch } from "wouter";
import type { Values } from "../api/hooks.ts";
import { useAction, useUrlState } from "../api/hooks.ts";
import { humanize, randomKey } from "./format.ts";
import { Failure } from "./page.tsx";

type Labelled = { label: string; name: string };

export function Field({ label, ...input }: Labelled & ComponentProps<"input">) {
  return (
    <label className={input.type === "checkbox" ? "check" : undefined}>
      <span>{label}</span>
      <input {...input} />
    </label>
  );
}

export function TextArea({ label, ...input }: Labelled & ComponentProps<"textarea">) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <textarea id={id} rows={3} {...input} />
    </div>
  );
}

/** `options` are values, or values with their labels. `any` labels a choice of none. */
export function Select({
  label,
  options,
  any,
  ...input
}: Labelled & ComponentProps<"select"> & { options: string[] | Record<string, string>; any?: string }) {
  const id = useId();
  const pairs = Array.isArray(options)
    ? options.map((value) => [value, /^[A-Z_]+$/.test(value) ? humanize(value) : value])
    : Object.entries(options);
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <select id={id} {...input}>
        {any && <option value="">{any}</option>}
        {pairs.map(([value, text]) => (
          <option key={value} value={value}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

function valuesOf(event: FormEvent<HTMLFormElement>): Values {
  event.preventDefault();
  return Object.fromEntries(
    [...new FormData(event.currentTarget)].map(([name, value]) => [name, String(value).trim() || undefined]),
  );
}

/** `key` stays the same until the form succeeds, so sending it again after a lost answer does nothing twice. */
export type Submit = (values: Values, key: string) => Promise<unknown>;

interface FormProps {
  submit: string;
  action: Submit;
  danger?: boolean;
  beside?: ReactNode;
  children?: ReactNode;
}

export function Form({ submit, action, danger, beside, children }: FormProps) {
  const { run, busy, error } = useAction(action);
  const [key, setKey] = useState(randomKey);
  async function onSubmit(event: FormEvent<HTMLFormElement>) {
    const form = event.currentTarget;
    if (!(await run(valuesOf(event), key))) return;
    form.reset();
    setKey(randomKey());
  }
  return (
    <form className="stack" onSubmit={onSubmit}>
      {children}
      <Failure error={error} />
      <div className="actions">
        <button type="submit" className={danger ? "danger" : "primary"} disabled={busy}>
          {submit}
        </button>
        {beside}
      </div>
    </form>
  );
}

/** A form that puts its fields in the URL's query. */
export function Filters({ submit = "Search", children }: { submit?: string; children: ReactNode }) {
  const [, change] = useUrlState();
  const form = useRef<HTMLFormElement>(null);
  const search = useSearch();
  // The fields are made anew when the address changes from elsewhere, and otherwise keep the focus.
  const made = useRef({ search, key: search }).current;
  if (made.search !== search && !form.current?.contains(document.activeElement)) made.key = search;
  made.search = search;
  return (
    <form
      key={made.key}
      ref={form}
      className="filters"
      onSubmit={(event) => change({ after: undefined, ...valuesOf(event) })}
    >
      {" "}
      {children}
      <button type="submit">{submit}</button>
    </form>
  );
}
