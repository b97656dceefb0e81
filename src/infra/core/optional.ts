import { createRequire } from "node:module";
import { join } from "node:path";
import { PACKAGE, packageFile } from "./package.ts";
import { errorCode, SetupError } from "./setup-error.ts";

export interface OptionalPackage {
  /** Its name and its installed version. */
  label: string;
  /** The file that `require` would load. */
  path: string;
}

/** An optional peer dependency is in the user's project, or else in Perdure's own install. */
function locate(name: string, projectFolder: string): { path: string; require: NodeJS.Require } | undefined {
  for (const from of [join(projectFolder, "package.json"), packageFile("package.json")]) {
    const require = createRequire(from);
    try {
      return { path: require.resolve(name), require };
    } catch (error) {
      if (errorCode(error) !== "MODULE_NOT_FOUND") throw error;
    }
  }
  return undefined;
}

function lacking(neededFor: string, names: string[]): SetupError {
  const [what, them] = names.length > 1 ? ["packages", "them"] : ["package", "it"];
  return new SetupError(
    `${neededFor} needs the ${what} ${names.join(" and ")}. Install ${them}: ${installCommand(...names)}`,
  );
}

export function findOptional(name: string, neededFor: string, projectFolder: string): OptionalPackage {
  const found = locate(name, projectFolder);
  if (!found) throw lacking(neededFor, [name]);
  return { path: found.path, label: `${name}@${found.require(`${name}/package.json`).version}` };
}

/** It names the major version that Perdure is tested with, since a later one may need a later Node.js. */
export const installCommand = (...names: string[]): string =>
  `npm install ${names.map((name) => `${name}@${Number.parseInt(PACKAGE.devDependencies[name] ?? "", 10)}`).join(" ")}`;

export const loadOptional = <Module>({ path }: Pick<OptionalPackage, "path">): Module => createRequire(path)(path);

/** Loads modules by their names. One error names all the packages that are missing. */
export function loadAllOptional<Modules>(names: string[], neededFor: string, projectFolder: string): Modules {
  const found = names.map((name) => ({ name, at: locate(name, projectFolder) }));
  const missing = found.flatMap(({ name, at }) => (at ? [] : name.replace(/^((@[^/]+\/)?[^/]+).*/, "$1")));
  if (missing.length > 0) throw lacking(neededFor, [...new Set(missing)]);
  return Object.fromEntries(found.map(({ name, at }) => [name, at && loadOptional(at)])) as Modules;
}
