import { create } from "zustand";

const KEY = "perdure.token";

/** A link may carry a token after "#token=", which a browser never sends to a server. */
function takeLinkedToken(): string | null {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (linked) history.replaceState(null, "", location.pathname + location.search);
  return linked || null;
}

const LINKED = takeLinkedToken();
// With nobody signed in, a link's token has nothing to replace.
if (LINKED && localStorage.getItem(KEY) === null) localStorage.setItem(KEY, LINKED);

/** A page acts with one token for as long as it lives, so nothing that it sends can go out under another name. */
export const TOKEN = localStorage.getItem(KEY);

const TENANT_KEY = "perdure.tenant";

/**
 * The tenant that a token with none has chosen. A page keeps it for as long as it lives, and each tab has its own. An
 * address names it wherever it names anything else, since the same name in another tenant is something else.
 */
export const TENANT = new URLSearchParams(location.search).get("tenant") || sessionStorage.getItem(TENANT_KEY);
if (TENANT) sessionStorage.setItem(TENANT_KEY, TENANT);

/** Opens the present view anew, without its filters. Null stands for all tenants. */
export function switchTenant(tenant: string | null): void {
  sessionStorage.removeItem(TENANT_KEY);
  location.assign(
    `/${location.pathname.split("/")[1]?.replace("calls", "audit")}${tenant ? `?${new URLSearchParams({ tenant })}` : ""}`,
  );
}

interface Session {
  /** Why the page can no longer act: the server refuses its token, or another tab has signed in or out. */
  ended: "refused" | "replaced" | null;
  /** A token that came in a link, and has not been checked yet. */
  linked: string | null;
}

export const useSession = create<Session>(() => ({ ended: null, linked: null }));

export const tokenWasRefused = () => useSession.setState(({ ended }) => ({ ended: ended ?? "refused" }));

/** The page is loaded anew, so nothing that one token was shown stays for the next. */
export function switchToken(token: string | null): void {
  if (token === null) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, token);
  sessionStorage.removeItem(TENANT_KEY);
  location.reload();
}

export function watchSession(): void {
  const offer = (linked: string | null) => linked && linked !== TOKEN && useSession.setState({ linked });
  const noticeOtherTabs = () => {
    if (localStorage.getItem(KEY) !== TOKEN) useSession.setState({ ended: "replaced" });
  };
  offer(LINKED);
  addEventListener("hashchange", () => offer(takeLinkedToken()));
  addEventListener("storage", noticeOtherTabs);
  // A page that Back brings out of the browser's cache has heard of nothing in between.
  addEventListener("pageshow", noticeOtherTabs);
}
