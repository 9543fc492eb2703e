// The report as a notebook shows it: in a sandboxed frame, inside a page with an address of its own.
import assert from "node:assert/strict";
import { test } from "node:test";
import { launch, openTab } from "./browser.mjs";

test("a cell's report can be followed to the cell's own line, and the notebook stays", async () => {
  const browser = await launch();
  try {
    const { page, problems, open } = await openTab(browser);
    await open(process.env.NOTEBOOK);
    const report = page.frameLocator("iframe");
    await report.locator("h1").getByRole("link", { name: "add" }).click();
    await report.locator("[aria-label='Who launches it'] code", { hasText: process.env.LINE }).waitFor();
    await report.getByRole("link", { name: "Code", exact: true }).click();
    await report.locator(".sass .row").nth(3).click();
    await report.locator("#SASS-3.cursor").waitFor();
    assert.deepEqual([new URL(page.url()).hash, problems], ["", []]);
  } finally {
    await browser.close();
  }
});
