/** Stops what has been started, once and in reverse order. A step that fails does not skip the rest. */
export class Teardown {
  private readonly steps: (() => unknown)[] = [];
  private running: Promise<void> | undefined;

  add(step: () => unknown): void {
    this.steps.unshift(step);
  }

  readonly run = (): Promise<void> => {
    this.running ??= this.runSteps();
    return this.running;
  };

  private async runSteps(): Promise<void> {
    const errors: unknown[] = [];
    for (const step of this.steps) {
      try {
        await step();
      } catch (error) {
        errors.push(error);
      }
    }
    if (errors.length > 0) throw errors[0];
  }
}
