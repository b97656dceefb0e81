import type { ChangeEvent, ComponentProps } from "react";
import { createContext, useContext, useId } from "react";
import type { Values } from "../api/hooks.ts";
import { humanize } from "./format.ts";

/** What has been typed into a form, by field. The form keeps it, so that it does not depend on the fields staying shown. */
export const TypedContext = createContext<{ typed: Values; type(changes: Values): void }>({ typed: {}, type() {} });

interface Labelled {
  label: string;
  name: string;
  hint?: string;
  defaultValue?: string | number;
}

function useField({ label, hint, defaultValue, name }: Labelled) {
  const id = useId();
  const { typed, type } = useContext(TypedContext);
  const control = {
    id,
    name,
    value: typed[name] ?? defaultValue ?? "",
    onChange: ({ target }: ChangeEvent<{ value: string }>) => type({ [name]: target.value }),
    "aria-describedby": hint ? `${id}-hint` : undefined,
  };
  const wrap = (input: JSX.Element) => (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {input}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
  return { control, wrap };
}

type Props<Tag extends "input" | "textarea" | "select"> = Labelled & Omit<ComponentProps<Tag>, "defaultValue">;

export function Field({ label, hint, defaultValue, name, ...input }: Props<"input">) {
  const { control, wrap } = useField({ label, hint, defaultValue, name });
  // A password is not kept as a draft.
  return wrap(
    input.type === "password" ? <input id={control.id} name={name} {...input} /> : <input {...control} {...input} />,
  );
}

export function TextArea({ label, hint, defaultValue, name, ...input }: Props<"textarea">) {
  const { control, wrap } = useField({ label, hint, defaultValue, name });
  return wrap(<textarea rows={3} {...control} {...input} />);
}

export function Checkbox({ label, name }: Labelled) {
  const { typed, type } = useContext(TypedContext);
  return (
    <label className="check">
      <input
        type="checkbox"
        name={name}
        checked={Boolean(typed[name])}
        onChange={({ target }) => type({ [name]: target.checked ? "on" : "" })}
      />
      {label}
    </label>
  );
}

/** Values, or values with their labels. */
export type Options = string[] | Record<string, string>;

export const labelled = (options: Options): [value: string, label: string][] =>
  Array.isArray(options) ? options.map((value) => [value, value]) : Object.entries(options);

export const inWords = (codes: string[]): Options => Object.fromEntries(codes.map((code) => [code, humanize(code)]));

/** `any` labels a choice of none. */
export function Select({
  label,
  hint,
  defaultValue,
  name,
  options,
  any,
  ...input
}: Props<"select"> & { options: Options; any?: string }) {
  const { control, wrap } = useField({ label, hint, defaultValue, name });
  return wrap(
    <select {...control} {...input}>
      {any && <option value="">{any}</option>}
      {labelled(options).map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
    </select>,
  );
}

/** The form's values, trimmed. An empty one is undefined. */
export function valuesOf(form: HTMLFormElement): Values {
  return Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim() || undefined]));
}
