import fc from "fast-check";
import { expect, test } from "vitest";
import { scrubOf } from "../../../src/domain/redaction/redaction.ts";
import { StreamRedaction } from "../../../src/domain/redaction/stream-redaction.ts";
import { resolveConfig } from "../../../src/infra/config-file/resolve.ts";
import { configWith } from "../../support/config.ts";

const KEY = "sk-live-4f9a2c7e1b8d";
const redactionOf = (redact, environment = {}) =>
  resolveConfig(configWith({ model: { script: ["Hi."], apiKey: KEY }, audit: { redact } }), "The config", environment)
    .deployment.audit.redaction;

test("however a text is split, its pieces add up to the redacted whole", () => {
  const redaction = redactionOf({
    patterns: ["cards", "phones", "emails"],
    secrets: ["open sesame/please"],
    custom: {
      badge: String.raw`\bEMP-\d+`,
      pin: String.raw`(?<=pin: )\w+`,
      dose: String.raw`\d+(?= mg)`,
      quoted: String.raw`(['~])Ana.*?\1`,
      pem: /^-+BEGIN[\s\S]*?END-+$/im,
    },
  });
  const parts = [
    ...[KEY, KEY.slice(0, 9), "open sesame/please", "open%20sesame%2Fplease", "4111 1111 1111 1111", "2024"],
    ...["+44 20 7946 0958", "(555) 123-4567", "ana@shop.example", "EMP-1234", "pin: 9z9z", "50 mg", "~Ana B~"],
    ...[`\n--begin\n${"line\n".repeat(80)}end--\n`, "plain words", "你好", "😀"],
  ];
  const part = fc.tuple(fc.constantFrom(...parts), fc.constantFrom(" ", ", ", "\n", ". "));
  const sizes = fc.array(fc.integer({ min: 1, max: 12 }), { minLength: 1 });
  const addsUp = fc.property(fc.array(part), sizes, (chosen, lengths) => {
    const text = chosen.flat().join("");
    const stream = new StreamRedaction(redaction);
    let shown = "";
    for (let [at, turn] = [0, 0]; at < text.length; turn++) {
      const end = at + lengths[turn % lengths.length];
      shown += stream.add(text.slice(at, end));
      at = end;
    }
    expect(shown + stream.end()).toBe(scrubOf(redaction)(text));
  });
  fc.assert(addsUp, { seed: Number(process.env.TEST_SEED ?? 1), numRuns: Number(process.env.TEST_FUZZ_RUNS ?? 300) });

  const stream = new StreamRedaction(redaction);
  const pieces = ["Your badge is EM", "P-12", "34, and ", "that is all. "];
  expect(pieces.map((piece) => stream.add(piece))).toEqual(["Your badge is ", "", "[badge], and ", "that is all. "]);
});

test("the secrets in Perdure's own variables are redacted with no setting", () => {
  const { secrets } = redactionOf(undefined, {
    DATABASE_URL: "postgres://app:p%40ss%2Fword-1@db/app",
    DATABASE_DIRECT_URL: "postgres://app:direct-pass-1@primary/app",
    EVENTSTORE_URL: "esdb://admin:cluster-pass-1@one:2113,two:2113",
    PGPASSWORD: "from-compose-1",
    OPENAI_CUSTOM_HEADERS: "X-Gateway-Key: gateway-key-1\nX-Team: team-number-1",
    OTEL_EXPORTER_OTLP_HEADERS: "x-team=team-number-1,authorization=Basic%20dXNl+jpwYXNz",
  });
  expect(
    secrets("p@ss/word-1 direct-pass-1 cluster-pass-1 from-compose-1 gateway-key-1 dXNl+jpwYXNz team-number-1"),
  ).toBe("[secret] [secret] [secret] [secret] [secret] [secret] team-number-1");
});
