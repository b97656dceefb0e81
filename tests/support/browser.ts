import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import axe from "axe-core";
import { chromium } from "playwright-core";
import { afterAll, onTestFinished } from "vitest";

const onPath = (name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name));

/** The headless shell is the same engine without the browser's own interface, and takes a third less CPU time. */
const BROWSERS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];

export const CHROMIUM = process.env.TEST_CHROMIUM ?? BROWSERS.flatMap(onPath).find(existsSync);
if (!CHROMIUM) process.stderr.write("Skipping the browser tests: Chromium is neither on PATH nor in TEST_CHROMIUM.\n");

// Without a graphics card, Chromium would emulate one, which takes more CPU time than the rest of its start.
const launch = () =>
  chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-software-rasterizer"] });

/** Gives a `browse` for the tests of a file, with one Chromium for them all. Each call gets its own cookies and storage. */
export function sharedBrowser() {
  let browser = null;
  afterAll(async () => (await browser)?.close());
  return async (link, options = {}) => {
    browser ??= launch();
    return open(await browser, link, options);
  };
}

/** Opens a link in real Chromium. `trouble` gathers script errors, breaches of the policy and requests to other origins. */
export async function browse(link, options = {}) {
  const browser = await launch();
  onTestFinished(() => browser.close());
  return open(browser, link, options);
}

async function open(browser, link, options) {
  const page = await browser.newPage({ baseURL: new URL(link).origin, ...options });
  onTestFinished(() => page.close());
  const trouble = [];
  page.setDefaultTimeout(20_000);
  await page.route(
    ({ origin }) => origin !== new URL(link).origin,
    (route) => trouble.push(route.request().url()) && route.abort(),
  );
  page.on("pageerror", (error) => trouble.push(error.message));
  page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && trouble.push(message.text()));
  await page.goto(link);
  return { page, trouble };
}

/** All that axe finds, however slight. */
export async function axeFindings(page) {
  if (!(await page.evaluate("Boolean(window.axe)"))) await page.evaluate(axe.source);
  // What passed is most of axe's work and of its answer, so that is neither described nor sent.
  const violations = await page.evaluate('axe.run({ resultTypes: ["violations"] }).then((it) => it.violations)');
  return violations.map(({ id, nodes }) => `${page.url()} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}
