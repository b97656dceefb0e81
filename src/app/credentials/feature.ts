import { consentRoute } from "../../api/credentials/consent-route.ts";
import { CredentialResolver, TaskCredentialFields } from "../../api/credentials/resolver.ts";
import { CREDENTIALS_TABLE, postgresCredentials } from "../../infra/stores/postgres/credential-store.ts";
import { credentialWaitsProjection } from "../../projections/credentials/projection.ts";
import { endedWaits } from "../../projections/credentials/queries.ts";
import { TaskCredentials } from "../../runtime/credentials/access.ts";
import { CONSENT_PATH, Consents } from "../../runtime/credentials/consents.ts";
import { releaseJob } from "../../runtime/credentials/release.ts";
import { Vault } from "../../runtime/credentials/vault.ts";
import { credentialsWorker } from "../../runtime/credentials/worker.ts";
import type { AppFeature } from "../core/feature.ts";

export const credentialsApp: AppFeature = {
  projections: [credentialWaitsProjection],
  resolvers: [CredentialResolver, TaskCredentialFields],
  start(app) {
    const store = postgresCredentials(app.sql);
    return {
      bind(scoped) {
        const { log, dispatcher, deployment } = scoped;
        const vault = new Vault(log, store, app.locks);
        const consents = new Consents(log, vault, deployment, app.url);
        const credentials = new TaskCredentials({ log, dispatcher, deployment, vault, consents });
        return {
          services: { vault, consents, credentials },
          routes: { [CONSENT_PATH]: (given) => consentRoute(given, consents) },
          worker: () => credentialsWorker({ log, reader: scoped.reader, deployment, credentials, limits: app.limits }),
          jobs: () => [
            releaseJob({
              log,
              dispatcher,
              logger: app.logger,
              endedWaits: endedWaits(app.readModels, CREDENTIALS_TABLE),
            }),
          ],
        };
      },
    };
  },
};
