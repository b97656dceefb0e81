import { build } from "vite";

/** Bundles the console into dist/console. */
export async function buildConsole() {
  await build({
    root: "console",
    logLevel: "error",
    build: {
      outDir: "../dist/console",
      emptyOutDir: true,
      assetsInlineLimit: 0,
      license: { fileName: "THIRD-PARTY-NOTICES.txt" },
    },
  });
}
