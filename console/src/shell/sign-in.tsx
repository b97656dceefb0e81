import { useEffect } from "react";
import useSWR from "swr";
import { Form, type Submit } from "../actions/form.tsx";
import { type ApiError, request } from "../api/http.ts";
import { CallerDocument } from "../api/operations.ts";
import { switchToken, TOKEN, useSession } from "../api/session.ts";
import { Field } from "../components/fields.tsx";
import { Loaded, Notice, Page } from "../components/page.tsx";

export function SignIn({ problem }: { problem?: string | false }) {
  const signIn: Submit = async ({ token = "" }) => {
    await request(CallerDocument, {}, { token, tenant: null });
    // The page is loaded anew only once this action has been recorded as finished.
    setTimeout(switchToken, 0, token);
    return undefined;
  };
  return (
    <Page title="Sign in to Perdure">
      {problem && <Notice>{problem}</Notice>}
      <Form id="sign in" title="Sign in" submit="Sign in" action={signIn}>
        <Field label="Token" name="token" type="password" autoComplete="current-password" required />
      </Form>
      <p className="muted">
        With no <code>auth</code> in the config, the token is in <code>.perdure/admin-token</code>. It stays in this
        browser until you sign out.
      </p>
    </Page>
  );
}

export function SignedInElsewhere() {
  return (
    <Page title="The sign-in has changed">
      <p>Someone has signed in or out in another tab, so this tab has stopped acting in your name.</p>
      <button type="button" className="primary" onClick={() => location.reload()}>
        Continue
      </button>
    </Page>
  );
}

/** Null if the server refuses the token. */
async function actorOf(token: string | null): Promise<string | null> {
  if (token === null) return null;
  return request(CallerDocument, {}, { token, tenant: null }).then(
    ({ me }) => me.actor,
    (error: ApiError) => (error.code === "UNAUTHENTICATED" ? null : Promise.reject(error)),
  );
}

/** A link's token is checked first, and replaces a good one only if the person says so. */
export function LinkedSignIn({ token }: { token: string }) {
  const { data, error } = useSWR(["link", token], () => Promise.all([actorOf(token), actorOf(TOKEN)]));
  const isPlain = Boolean(data?.[0] && !data[1]);
  useEffect(() => {
    if (isPlain) switchToken(token);
  }, [isPlain, token]);
  return (
    <Loaded query={{ data: isPlain ? undefined : data, error, isBehind: false }}>
      {([linked, present]) =>
        present ? (
          <Page title={linked ? "This link signs in with another token" : "This link's token is not accepted"}>
            <p>You are signed in as {present}.</p>
            <div className="actions">
              <button type="button" className="primary" onClick={() => useSession.setState({ linked: null })}>
                Stay {present}
              </button>
              {linked && (
                <button type="button" onClick={() => switchToken(token)}>
                  Sign in as {linked}
                </button>
              )}
            </div>
          </Page>
        ) : (
          <SignIn problem="The server does not accept the token in this link." />
        )
      }
    </Loaded>
  );
}
