import { PostgresModelSlots } from "../../infra/stores/postgres/model-slots.ts";
import { AgentCommands } from "../../runtime/agent/commands.ts";
import { Deltas } from "../../runtime/agent/deltas.ts";
import { agentWorker } from "../../runtime/agent/feature.ts";
import { AgentReader } from "../../runtime/agent/reader.ts";
import { AgentVersions } from "../../runtime/agent/versions.ts";
import type { AppFeature } from "../core/feature.ts";

export const agentApp: AppFeature = {
  wire(app, teardown) {
    const { log, tasks, sql, bus, id, clock } = app;
    const versions = new AgentVersions(log, clock);
    const reader = new AgentReader(log, tasks, versions);
    return {
      services: {
        versions,
        reader,
        deltas: new Deltas(bus, clock),
        commands: new AgentCommands({ ...app, versions, reader }),
      },
      worker(tracer) {
        const slots = new PostgresModelSlots({ sql, bus, process: id });
        teardown.add(() => slots.close());
        return agentWorker({ ...app, slots, tracer });
      },
    };
  },
};
