declare module "../tools/deployment.ts" {
  interface Deployment {
    /** What each agent and workflow is for, in words that any of its callers may read. */
    descriptions: ReadonlyMap<string, string>;
    /** Loads a protocol's optional packages. If any is missing, it throws an error with the command that installs them. */
    loadSdk<Modules extends object>(protocol: string, names: (keyof Modules & string)[]): Modules;
  }
}

export {};
