import { type ReactNode, useLayoutEffect } from "react";
import { resumeActions } from "../actions/store.ts";
import { CallerContext, useQuery } from "../api/hooks.ts";
import { CallerDocument } from "../api/operations.ts";
import { switchTenant, TENANT, TOKEN, useSession } from "../api/session.ts";
import { Loaded } from "../components/page.tsx";
import { Frame } from "./frame.tsx";
import { LinkedSignIn, SignedInElsewhere, SignIn } from "./sign-in.tsx";

/** How soon an idle page learns that its token has expired. */
const CHECK_EVERY_MS = 30_000;

const centered = (content: ReactNode) => <main className="centered">{content}</main>;

export function App() {
  const { ended, linked } = useSession();
  if (linked) return centered(<LinkedSignIn token={linked} />);
  if (ended === "replaced") return centered(<SignedInElsewhere />);
  if (ended || !TOKEN)
    return centered(
      <SignIn problem={ended === "refused" && "Your token is not accepted. It may have expired or been withdrawn."} />,
    );
  return <SignedIn />;
}

function SignedIn() {
  const caller = useQuery(CallerDocument, {}, { fixed: true, everyMs: CHECK_EVERY_MS });
  const me = caller.data?.me;
  // Names are a tenant's own, so what was typed in one tenant is not kept for another.
  const actor = me && JSON.stringify([me.actor, me.subject, me.tenant ?? TENANT]);
  const isWrongTenant = TENANT !== null && ["FORBIDDEN", "BAD_USER_INPUT"].includes(caller.error?.code ?? "");
  useLayoutEffect(() => {
    if (isWrongTenant) switchTenant(null);
  }, [isWrongTenant]);
  useLayoutEffect(() => {
    if (actor !== undefined) resumeActions(actor);
  }, [actor]);
  if (!me) return centered(<Loaded query={caller}>{() => null}</Loaded>);
  return (
    <CallerContext.Provider value={me}>
      <Frame />
    </CallerContext.Provider>
  );
}
