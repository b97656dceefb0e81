import { writeFileSync } from "node:fs";
import { schemaText } from "../dist/app/features.js";

writeFileSync(new URL("../schema.graphql", import.meta.url), schemaText());
