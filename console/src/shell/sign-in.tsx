import type { Values } from "../api/hooks.ts";
import { request } from "../api/http.ts";
import { CallerDocument } from "../api/operations.ts";
import { switchToken } from "../api/session.ts";
import { Field, Form } from "../components/forms.tsx";
import { Page } from "../components/page.tsx";

export function SignIn({ expired }: { expired: boolean }) {
  const signIn = async ({ token = "" }: Values) => {
    await request(CallerDocument, {}, token);
    switchToken(token);
  };
  return (
    <main className="centered">
      <Page title="Sign in to Perdure">
        {expired && <p className="notice warn">The server no longer accepts the saved token.</p>}
        <Form submit="Sign in" action={signIn}>
          <Field label="Token" name="token" type="password" autoComplete="current-password" required />
        </Form>
        <p className="muted">
          With no <code>auth</code> in the config, the token is in <code>.perdure/admin-token</code>. It stays in this
          browser until you sign out.
        </p>
      </Page>
    </main>
  );
}
