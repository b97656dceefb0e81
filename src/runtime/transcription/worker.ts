import type { ModelSettings } from "../../domain/agent/definition.ts";
import type { Attachment } from "../../domain/task/attachments.ts";
import type { Command, Task } from "../../domain/task/task.ts";
import {
  recordTranscript,
  recordTranscriptionFailure,
  requestTranscription,
  usageOfTranscript,
} from "../../domain/transcription/commands.ts";
import { nextRecording, transcriptRevision } from "../../domain/transcription/state.ts";
import { currentModel, failureOf, type ModelCredentials, ModelError } from "../agent/deployment.ts";
import { historyOf } from "../agent/history.ts";
import { chargeOf } from "../agent/model-call.ts";
import type { ModelSlot } from "../agent/model-slots.ts";
import type { AgentReader } from "../agent/reader.ts";
import type { Attachments } from "../attachments/attachments.ts";
import { withDeadline } from "../core/deadline.ts";
import { retryWhileUnavailable } from "../core/retry.ts";
import type { Deployment } from "../tools/deployment.ts";
import type { RunFeature, WorkerFeature } from "../worker/feature.ts";
import { jobName } from "../worker/jobs.ts";
import type { PendingEffect, UnitOfWork } from "../worker/unit-of-work.ts";

interface TranscriptionDeps {
  reader: AgentReader;
  attachments: Attachments;
  credentials: ModelCredentials;
  deployment: () => Deployment;
}

/** Has each new recording transcribed before the request that is to show it. */
export function transcriptionWorker(deps: TranscriptionDeps): WorkerFeature {
  const feature: RunFeature = {
    async insteadOfRequest(unit, admit, slot) {
      const { task, eventAt, worker } = unit;
      const { transcribers = [] } = historyOf(unit).agent;
      // An attempt from before an upgrade may have chosen a fallback that this version lacks.
      const pinned = transcribers[task.transcription.choice] ?? transcribers[0];
      const file = pinned && nextRecording(task, eventAt);
      if (!pinned || !file) return false;

      const recorded = await parentsTranscript(task, file, deps);
      if (recorded) {
        unit.apply(recorded);
        return true;
      }
      const model = currentModel(pinned, deps.deployment());
      if (!(await admit(model))) return true;
      unit.apply(requestTranscription(worker, file, model));
      unit.effects.push(transcribing(unit, { file, model, models: transcribers, slot }, deps));
      return true;
    },
  };
  return { joinRun: () => feature };
}

/** A fork hears what its parent heard, and does not pay for it again. */
async function parentsTranscript(
  { fork }: Task,
  file: Attachment,
  { reader }: TranscriptionDeps,
): Promise<Command | undefined> {
  const parent = fork?.parent && (await reader.find(fork.parent.id));
  const revision = parent ? transcriptRevision(parent, file) : undefined;
  const event = parent && revision !== undefined ? await reader.eventAt(parent.id, revision) : undefined;
  if (event?.type !== "AudioTranscribed" || !event.content) return undefined;
  return recordTranscript({ file: file.id, model: event.data.model }, event.content.text);
}

function transcribing(
  unit: UnitOfWork,
  { file, model, models, slot }: { file: Attachment; model: ModelSettings; models: ModelSettings[]; slot: ModelSlot },
  { attachments, credentials, deployment }: TranscriptionDeps,
): PendingEffect {
  const { task } = unit;
  const { clock } = unit.run;
  const asked = { file: file.id, model: model.name, request: task.revision };
  const deployed = deployment().models.get(model.name);

  async function attempt(abort: AbortSignal): Promise<Command | undefined> {
    try {
      const { transcribe, timeoutMs = 0 } = deployed ?? {};
      if (!transcribe) throw new ModelError("refused", "It is no longer a transcriber in the config.");
      const content = await retryWhileUnavailable(clock, abort, () => attachments.contentOf(task, file));
      if (!content)
        throw new ModelError("refused", "The recording has been lost.", {
          status: null,
          retryAfterMs: null,
          remedy: "shorten",
        });
      const { text, ...reported } = await withDeadline(clock, timeoutMs, abort, (signal) =>
        transcribe(
          model,
          { type: file.type, bytes: content.bytes },
          { signal, credential: credentials.forModel(task, model.name, signal) },
        ),
      );
      const usage = await chargeOf(unit)(task, asked.request, usageOfTranscript(reported, file, model.price), abort);
      return recordTranscript({ ...asked, usage }, text);
    } catch (error) {
      const rules = {
        retries: deployed?.retries ?? 0,
        jitter: Math.random(),
        usable: await credentials.usableOf(task, models),
      };
      return abort.aborted ? undefined : recordTranscriptionFailure(asked, failureOf(error), models.length, rules);
    }
  }

  return {
    revision: asked.request,
    // The request stays due meanwhile, and must not be planned again.
    job: jobName({ kind: "callModel" }),
    async perform(abort, report) {
      const release = slot.take();
      const outcome = await attempt(abort);
      if (outcome) report(outcome, release);
      else release?.();
    },
  };
}
