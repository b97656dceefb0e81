type Write = (fields: Record<string, unknown>, message: string) => void;

/** Log lines carry ids and causes, never the text of a task. */
export interface Logger {
  debug: Write;
  info: Write;
  warn: Write;
  error: Write;
  isLevelEnabled?(level: string): boolean;
}
