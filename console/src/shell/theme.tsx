import { useLayoutEffect, useState } from "react";
import { humanize } from "../components/format.ts";

const KEY = "perdure.theme";

export function ThemeButton() {
  const [theme, setTheme] = useState(() => localStorage.getItem(KEY));
  const other = (theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches) ? "light" : "dark";
  useLayoutEffect(() => {
    if (!theme) return;
    document.documentElement.dataset.theme = theme;
    localStorage.setItem(KEY, theme);
  }, [theme]);
  return (
    <button type="button" className="quiet" aria-label={`Use the ${other} theme`} onClick={() => setTheme(other)}>
      {humanize(other)}
    </button>
  );
}
