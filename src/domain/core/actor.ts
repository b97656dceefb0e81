import { z } from "zod";

export const actorSchema = z.object({
  id: z.string(),
  roles: z.array(z.string()).optional(),
  onBehalfOf: z.string().optional(),
});
export type Actor = z.infer<typeof actorSchema>;

/** Names that the runtime gives out itself, so that no token can pose as a worker or a subject. */
export const RESERVED_ACTOR = /^(worker|subject|perdure):/;

export const workerActor = (worker: string): Actor => ({ id: `worker:${worker}` });
export const isWorkerActor = ({ id }: Actor): boolean => id.startsWith(workerActor("").id);
export const taskActor = (taskId: string): Actor => ({ id: `perdure:task:${taskId}` });
export const subjectActorId = (subjectRef: string): string => `subject:${subjectRef}`;

/** The actor as the subject of a sentence. */
export function actorName(actor: Actor): string {
  const person = personOf(actor);
  if (isSubjectActor(person)) return "The user";
  if (person.startsWith("perdure:task:")) return "A task";
  return RESERVED_ACTOR.test(person) ? "Perdure" : person;
}

/** The person that an action is attributed to: the one behind a relay, or else the actor itself. */
export function personOf(actor: Actor): string {
  return actor.onBehalfOf ?? actor.id;
}

export const isSubjectActor = (id: string): boolean => id.startsWith(subjectActorId(""));
