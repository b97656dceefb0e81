const KEY = "perdure.token";

export const savedToken = (): string | null => localStorage.getItem(KEY);

/** The page is loaded anew, so nothing that one token was shown stays for the next. */
export function switchToken(token: string | null): void {
  if (token === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, token);
  location.reload();
}

/** A link may carry the token after "#token=", which a browser never sends to a server. */
export function adoptLinkedToken(): void {
  const adopt = () => {
    const linked = new URLSearchParams(location.hash.slice(1)).get("token");
    if (!linked) return false;
    localStorage.setItem(KEY, linked);
    history.replaceState(null, "", location.pathname + location.search);
    return true;
  };
  adopt();
  addEventListener("hashchange", () => adopt() && location.reload());
}
