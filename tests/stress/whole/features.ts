import { approvals } from "./features/approvals.ts";
import { archive, disposal } from "./features/archive.ts";
import { audit } from "./features/audit.ts";
import { bulk } from "./features/bulk.ts";
import { clients } from "./features/clients.ts";
import { cost } from "./features/cost.ts";
import { credentials } from "./features/credentials.ts";
import { cuts } from "./features/cuts.ts";
import { delegation } from "./features/delegation.ts";
import { deploys } from "./features/deploys.ts";
import { effects } from "./features/effects.ts";
import { erasure } from "./features/erasure.ts";
import { files } from "./features/files.ts";
import { forks } from "./features/forks.ts";
import { gateway } from "./features/gateway.ts";
import { hostileReplies } from "./features/hostile-replies.ts";
import { hostileTools } from "./features/hostile-tools.ts";
import { memory } from "./features/memory.ts";
import { rebuilds } from "./features/rebuilds.ts";
import { restores } from "./features/restores.ts";
import { secrets } from "./features/secrets.ts";
import { story } from "./features/story.ts";
import { tasks } from "./features/tasks.ts";
import { tenants } from "./features/tenants.ts";
import { triggers } from "./features/triggers.ts";
import { undo } from "./features/undo.ts";
import { waits } from "./features/waits.ts";
import { workflows } from "./features/workflows.ts";

/**
 * A feature joins the test with a file and a line here. All its parts are optional:
 *
 * - `prepare(run)` sets up its books, and its part of the world.
 * - `configure({ config, agent, run })` adds to the config, at each start and deploy.
 * - `calls` are what the model may ask for. Each gives `[tool, arguments]`, or a function of the request that does.
 * - `mishaps` strike in the place of a reply. Each gives true if it has dealt with the request.
 * - `moves` are what people do while tasks run, and `disruptions` those that cut work off.
 * - `afterRound(run)` does what cannot be left to chance, once a round has settled.
 * - `attend(run)` does what tasks still wait for at the end, and says whether there was anything.
 * - `checks` throw if a promise is broken. They run for every seed, in this order.
 * - `always` keeps it in every seed's mix.
 */
export const FEATURES = [
  tasks,
  effects,
  approvals,
  tenants,
  waits,
  delegation,
  workflows,
  gateway,
  forks,
  undo,
  bulk,
  memory,
  files,
  triggers,
  deploys,
  restores,
  hostileTools,
  hostileReplies,
  cuts,
  cost,
  story,
  clients,
  archive,
  secrets,
  credentials,
  erasure,
  audit,
  rebuilds,
  disposal,
];
