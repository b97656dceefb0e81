import { PerdureError } from "../../domain/core/errors.ts";
import { agentOwner, type MemoryVersion, spaceOwner } from "../../domain/memory/slot.ts";
import type { EndUser } from "../log/scope.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { MemoryReader } from "./ports.ts";

export function readerOf({ memory }: Deployment, agent: string, subjectRef: string | null): MemoryReader {
  const spaces = [...memory.spaces].filter(([, { read, write }]) => read.includes(agent) || write.includes(agent));
  return { owners: [agentOwner(agent), ...spaces.map(([name]) => spaceOwner(name))], subjectRef };
}

export function mayWrite({ memory }: Deployment, agent: string, owner: string): boolean {
  return (
    owner === agentOwner(agent) ||
    [...memory.spaces].some(([name, { write }]) => owner === spaceOwner(name) && write.includes(agent))
  );
}

export function ownerFor(deployment: Deployment, agent: string, space: string | null | undefined): string {
  const owner = space ? spaceOwner(space) : (deployment.code.get(agent)?.memory?.owner ?? agentOwner(agent));
  if (mayWrite(deployment, agent, owner)) return owner;
  const spaces = [...deployment.memory.spaces].filter(([, { write }]) => write.includes(agent)).map(([name]) => name);
  throw new PerdureError("FORBIDDEN", `${agent} may write to these spaces only: ${spaces.join(", ") || "none"}.`);
}

/**
 * An end user rules the memories about them that the agents of their token may write. What those agents only read is
 * someone else's note, and a procedure is an instruction to the agent.
 */
export function isShownTo({ agents }: EndUser, deployment: Deployment, { owner, kind }: MemoryVersion): boolean {
  return kind !== "PROCEDURE" && agents.some((agent) => mayWrite(deployment, agent, owner));
}

/** The owners of the memories that an end user has through that agent. */
export function ownersForUser(deployment: Deployment, agent: string): string[] {
  return readerOf(deployment, agent, null).owners.filter((owner) => mayWrite(deployment, agent, owner));
}
