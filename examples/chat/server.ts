import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import express from "express";
import { createPerdure } from "perdure";
import config, { token } from "./perdure.config.ts";

const here = (file: string) => fileURLToPath(new URL(file, import.meta.url));
const port = Number(process.env.PORT ?? 3000);

const page = await build({
  entryPoints: [here("app.tsx")],
  bundle: true,
  format: "esm",
  jsx: "automatic",
  minify: true,
  write: false,
});
const perdure = await createPerdure(config, { data: ".perdure" });

const server = express()
  .use("/perdure", perdure.handler)
  .get("/", (_request, response) => response.sendFile("index.html", { root: here(".") }))
  .get("/app.js", (_request, response) => response.type("js").send(page.outputFiles[0]?.text))
  .get("/token", (_request, response) => response.type("text").send(token))
  .listen(port, "127.0.0.1")
  .on("upgrade", perdure.upgrade);
await once(server, "listening");
console.log(`The chat is at http://127.0.0.1:${port}/`);

process.once("SIGINT", () => perdure.close().then(() => server.close()));
