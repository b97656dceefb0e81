import { consentRoute } from "../../api/credentials/consent-route.ts";
import { CredentialResolver, TaskCredentialFields } from "../../api/credentials/resolver.ts";
import { CREDENTIALS_TABLE, postgresCredentials } from "../../infra/stores/postgres/credential-store.ts";
import { credentialWaitsProjection } from "../../projections/credentials/projection.ts";
import { credentialWaits } from "../../projections/credentials/queries.ts";
import { TaskCredentials } from "../../runtime/credentials/access.ts";
import { CONSENT_PATH, Consents } from "../../runtime/credentials/consents.ts";
import { credentialLender } from "../../runtime/credentials/lender.ts";
import { credentialJobs } from "../../runtime/credentials/release.ts";
import { Vault } from "../../runtime/credentials/vault.ts";
import { credentialsWorker } from "../../runtime/credentials/worker.ts";
import type { AppFeature, Scoped } from "../core/feature.ts";

export const credentialsApp: AppFeature = {
  projections: [credentialWaitsProjection],
  resolvers: [CredentialResolver, TaskCredentialFields],
  start(app) {
    const store = postgresCredentials(app.sql);
    const depsIn = ({ log, dispatcher, deployment }: Scoped) => {
      const vault = new Vault(log, store, app.locks);
      return { log, dispatcher, deployment, vault, consents: new Consents(log, vault, deployment, app.url) };
    };
    const lender = credentialLender(depsIn(app));
    return {
      wholeLog: { credentialLender: lender },
      bind(scoped) {
        const deps = depsIn(scoped);
        const { vault, consents, deployment } = deps;
        const credentials = new TaskCredentials(deps);
        return {
          services: { vault, consents, credentials },
          routes: { [CONSENT_PATH]: (given) => consentRoute(given, consents) },
          worker: () => credentialsWorker(credentials, deployment),
          jobs: () =>
            credentialJobs({
              ...deps,
              credentials,
              lender,
              logger: app.logger,
              waits: credentialWaits(app.readModels, CREDENTIALS_TABLE),
            }),
        };
      },
    };
  },
};
