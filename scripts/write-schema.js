import { writeFileSync } from "node:fs";
import { schemaText } from "../dist/api/schema.js";

writeFileSync(new URL("../schema.graphql", import.meta.url), schemaText());
