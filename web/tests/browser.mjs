// Starts a browser, and opens a report in it as a reader would: from a file, with no network.
import assert from "node:assert/strict";
import { setTimeout as pause } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

export const launch = () => chromium.launch({ executablePath: process.env.CHROMIUM ?? "/usr/bin/chromium" });
// Playwright is held at 1.63: later ones send every new tab a command that Firefox 157 does not know.
export const launchFirefox = () =>
  firefox.launch({ channel: "moz-firefox", executablePath: process.env.FIREFOX ?? "/usr/bin/firefox-esr" });

export const patienceMs = 20_000;

/** The page draws some time after an event, so an assertion about it is tried until it holds. */
export async function soon(check) {
  for (const deadline = Date.now() + patienceMs; Date.now() < deadline; await pause(10)) {
    try {
      return await check();
    } catch (error) {
      if (!(error instanceof assert.AssertionError)) throw error;
    }
  }
  return check();
}

/** `problems` gathers all that a report must never do: errors, warnings, dialogs, and requests for anything else. */
export async function openTab(browser, options = {}) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, offline: true, ...options });
  page.setDefaultTimeout(patienceMs);
  const problems = [];
  let opened;
  page.on("console", (message) => problems.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => problems.push(`error: ${error.stack}`));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  page.on("request", (request) => {
    const url = request.url().split("#")[0];
    if (url !== opened && !url.startsWith("data:")) problems.push(`request: ${url}`);
  });
  const open = (file, fragment = "") => page.goto((opened = pathToFileURL(file).href) + fragment);
  return { page, problems, open };
}
