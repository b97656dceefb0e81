import { parseBoundedJson } from "../../domain/core/json-size.ts";

const OPEN = "<think>";
const CLOSE = "</think>";

/**
 * Takes the thinking off the front of a reply. A server's template may write the opening tag into the prompt, and then
 * the reply has only the closing one. `sentApart` says that the server gave the reasoning in a field of its own.
 */
export function splitThinking(reply: string, sentApart: boolean): { thinking: string; text: string } {
  const opened = reply.trimStart().startsWith(OPEN);
  const end = reply.indexOf(CLOSE);
  if (!opened && (sentApart || end < 0 || onlyMentions(reply, end))) return { thinking: "", text: reply };
  const start = opened ? reply.indexOf(OPEN) + OPEN.length : 0;
  if (end < 0) return { thinking: reply.slice(start), text: "" };
  return { thinking: reply.slice(start, end), text: reply.slice(end + CLOSE.length).trimStart() };
}

/** An answer can be about the tag: it names both, quotes it, or has it within a sentence, a code block or JSON. */
function onlyMentions(reply: string, at: number): boolean {
  const before = reply.slice(0, at);
  const isQuoted = /["'`]/.test(reply.charAt(at - 1)) && reply.charAt(at - 1) === reply.charAt(at + CLOSE.length);
  const isInSentence = /[\p{L},] $/u.test(before.slice(-2)) && /[ .,;:?!]/.test(reply.charAt(at + CLOSE.length));
  const isFenced = before.split("```").length % 2 === 0;
  return before.includes(OPEN) || isQuoted || isInSentence || isFenced || parseBoundedJson(reply) !== undefined;
}
