import { join } from "node:path";
import { expect, test } from "vitest";
import { taskStream } from "../../../src/domain/log/streams.ts";
import { launch } from "../../support/app.ts";
import { lookingModel } from "../../support/gateway.ts";
import { spawnProgram } from "../../support/process.ts";

/** A Python that has the package `openai`. `.ci/run` installs one. */
const python = process.env.TEST_PYTHON;

test.skipIf(!python)(
  "Python's client runs 200 turns as one task that verifies, and whose log grows linearly",
  { timeout: 120_000 },
  async () => {
    const api = await launch({ model: (await lookingModel()).model });
    const env = { OPENAI_BASE_URL: `${api.url}/v1`, OPENAI_API_KEY: "operator" };
    const run = spawnProgram(python, [join(import.meta.dirname, "tool_loop.py")], { env });
    expect([await run.exited, run.stdout], run.stderr).toEqual([0, "All is read.\n"]);

    const { tasks, verifyLog } = await api.query(
      "{ tasks { nodes { id kind toolCalls { totalCount } } } verifyLog { ok } }",
    );
    expect([tasks.nodes, verifyLog]).toMatchObject([
      [{ kind: "OBSERVED", toolCalls: { totalCount: 200 } }],
      { ok: true },
    ]);
    const sizes = [];
    for await (const page of api.app.core.log.pages(taskStream(tasks.nodes[0].id)))
      sizes.push(...page.map(({ header, content }) => header.length + (content?.length ?? 0)));
    const bytesOf = (from, to) => sizes.slice(3 * from, 3 * to).reduce((sum, size) => sum + size);
    expect(sizes).toHaveLength(3 * 201);
    expect(bytesOf(150, 200) / bytesOf(1, 51)).toBeLessThan(1.05);
  },
);
