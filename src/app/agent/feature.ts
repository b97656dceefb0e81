import { PostgresModelSlots } from "../../infra/stores/postgres/model-slots.ts";
import { AgentCommands } from "../../runtime/agent/commands.ts";
import { Deltas } from "../../runtime/agent/deltas.ts";
import { agentWorker } from "../../runtime/agent/feature.ts";
import { AgentReader } from "../../runtime/agent/reader.ts";
import { AgentVersions } from "../../runtime/agent/versions.ts";
import type { AppFeature } from "../core/feature.ts";

declare module "../../api/core/services.ts" {
  interface WholeLog {
    deltas: Deltas;
  }
}

export const agentApp: AppFeature = {
  start({ log, sql, bus, id, clock }, teardown) {
    const versions = new AgentVersions(log, clock);
    const deltas = new Deltas(bus, clock);
    const slots = new PostgresModelSlots({ sql, bus, process: id });
    teardown.add(() => slots.close());
    return {
      wholeLog: { deltas },
      bind(scoped) {
        const reader = new AgentReader(scoped.log, scoped.tasks, versions, scoped.attachments);
        const commands = new AgentCommands({ ...scoped, versions, reader });
        return {
          services: { versions, slots, reader, commands },
          worker: (tracer) => agentWorker({ ...scoped, deltas, tracer }),
        };
      },
    };
  },
};
