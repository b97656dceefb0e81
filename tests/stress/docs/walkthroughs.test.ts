import { test } from "vitest";
import { follow } from "../../e2e/docs/reader.ts";
import { isWalkthrough, PAGES, samplesOf, TUTORIAL } from "../../support/manual.ts";

// Each example starts a server of its own, which adds up to minutes. They need curl, jq and openssl, and the port 4100.
const guides = PAGES.filter((page) => page !== TUTORIAL && samplesOf(page).some(isWalkthrough));
test.for(guides)("the example of %s prints what it shows", (page) => follow(page));
