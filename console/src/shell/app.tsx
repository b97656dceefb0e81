import type { ReactNode } from "react";
import { useLayoutEffect } from "react";
import { resumeActions } from "../actions/store.ts";
import { CallerContext, useQuery } from "../api/hooks.ts";
import { AgentsDocument, CallerDocument } from "../api/operations.ts";
import { TOKEN, useSession } from "../api/session.ts";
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
      <SignIn problem={ended === "refused" && "Your token has expired or been withdrawn. Sign in again to go on."} />,
    );
  return <SignedIn />;
}

function SignedIn() {
  const caller = useQuery(CallerDocument, {}, { fixed: true, everyMs: CHECK_EVERY_MS });
  const me = caller.data?.me;
  const seesAll = me?.permissions.includes("inspect");
  const agents = useQuery(AgentsDocument, seesAll ? {} : null, { fixed: true, everyMs: CHECK_EVERY_MS });
  const actor = me?.actor;
  useLayoutEffect(() => {
    if (actor !== undefined) resumeActions(actor);
  }, [actor]);
  const knownAgents = seesAll ? agents.data?.agents.map(({ name }) => name) : me?.agents;
  if (!me || !knownAgents) return centered(<Loaded<unknown> query={me ? agents : caller}>{() => null}</Loaded>);
  return (
    <CallerContext.Provider value={{ ...me, knownAgents }}>
      <Frame />
    </CallerContext.Provider>
  );
}
