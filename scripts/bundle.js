// Loading two thousand small modules took most of a start, and so of a recovery. The command is therefore one bundle.
// The library in dist is not: it imports the installed dependencies.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build, transform } from "esbuild";

export async function bundleCommand() {
  const { metafile } = await build({
    entryPoints: ["dist/cli/main.js"],
    outdir: "dist/command",
    bundle: true,
    splitting: true,
    format: "esm",
    platform: "node",
    // One copy of graphql, whether it is imported or required.
    mainFields: ["module", "main"],
    plugins: [keepApiNames],
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 200,
    metafile: true,
    logLevel: "error",
    // jiti loads its own files at run time. The others are optional, and not used.
    external: ["jiti", "pg-native", "class-validator"],
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
  });
  const packages = new Set(
    Object.keys(metafile.inputs).flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
  );
  const notices = [...packages].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const texts = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    return [`${name} ${version} (${license})`, ...texts.map((file) => readFileSync(join(folder, file), "utf8"))].join(
      "\n\n",
    );
  });
  writeFileSync("dist/command/THIRD-PARTY-NOTICES.txt", notices.join(`\n\n${"-".repeat(80)}\n\n`));
}

/** type-graphql names types after their classes. Elsewhere, keeping names would slow each closure that is made. */
const keepApiNames = {
  name: "keep the names of the API's classes",
  setup: ({ onLoad }) =>
    onLoad({ filter: /dist[\\/]api[\\/]/ }, async ({ path }) => ({
      contents: (await transform(readFileSync(path, "utf8"), { keepNames: true })).code,
    })),
};
