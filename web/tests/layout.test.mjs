// In both browsers, at three widths and in both themes: nothing runs off the edge, and every listed key does its job.
// With SHOTS, it leaves a picture of each view in that folder.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, describe, test } from "node:test";
import { launch, launchFirefox, openTab, soon } from "./browser.mjs";

const { PAGES, SHOTS } = process.env;
const kernelsOf = (name) => JSON.parse(readFileSync(`${PAGES}/${name}.json`, "utf8")).kernels;
const [sparse] = kernelsOf("memory").filter(({ display_name: name }) => name === "spmv_by_warp");
const views = [
  ["training", "", ".summary"],
  ["training", "timeline", ".in-view"],
  ["training", "group?by=op&name=aten::native_batch_norm", "tbody"],
  ["pairs", "", ".summary"],
  ["pairs", "findings", "tbody"],
  ["unlike_sizes", `kernel/${kernelsOf("unlike_sizes")[0].id}`, ".flow"],
  ["roles", `kernel/${kernelsOf("roles")[0].id}`, ".flow"],
  ["memory", `kernel/${sparse.id}/code`, ".inspector"],
  ["banks", `kernel/${kernelsOf("banks")[0].id}/code?finding=0`, ".picture"],
  ["warps", `kernel/${kernelsOf("warps")[0].id}/warps`, ".straggler"],
  ["bench", "", ".uplot"],
  ["steps", "", "tbody"],
];

/** Code has lines of any length, and scrolls by design. */
const overflowing = () =>
  [...document.querySelectorAll("body, main, .scroll, .table, .toolbar, .top, .kernel-bar, .inspector, .pane > header")]
    .filter((one) => one.scrollWidth > one.clientWidth + 1)
    .map((one) => `${one.className || one.tagName} in ${one.closest(".panel")?.ariaLabel}`);

for (const [browserName, start] of Object.entries({ Chromium: launch, Firefox: launchFirefox })) {
  describe(browserName, async () => {
    const browser = await start();
    after(() => browser.close());
    const { page, problems, open } = await openTab(browser, { offline: false });
    const press = (key) => page.keyboard.press(key);
    const see = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
    const seeUrl = (pattern) => soon(async () => assert.match(await page.evaluate(() => location.hash), pattern));
    const tabTo = async (text) => {
      for (let presses = 0; (await page.evaluate(() => document.activeElement.textContent)) !== text; ++presses) {
        assert.ok(presses < 200, `Tab never reaches ${text}`);
        await press("Tab");
      }
    };

    test("every view fits, in both themes", async () => {
      for (const [number, [name, view, ready]] of views.entries()) {
        await page.goto("about:blank");
        await open(`${PAGES}/${name}.html`, `#/${view}`);
        for (const width of [700, 1024, 1440]) {
          await page.setViewportSize({ width, height: 900 });
          for (let turn = 0; turn < 2; ++turn) {
            await see(ready);
            await soon(async () =>
              assert.deepEqual(await page.evaluate(overflowing), [], `${name} ${view} at ${width}`),
            );
            const theme = await page.locator("html").getAttribute("data-theme");
            if (SHOTS) await page.screenshot({ path: `${SHOTS}/${browserName}-${number}-${width}-${theme}.png` });
            await press("t");
            await see(`html:not([data-theme=${theme}])`);
          }
        }
      }
      assert.deepEqual(problems.splice(0), []);
    });

    test("by keys alone: from an op to its kernel and back", async () => {
      await open(`${PAGES}/training.html`);
      await see(".summary");
      await tabTo("aten::native_batch_norm");
      await press("Enter");
      await see("h1", "aten::native_batch_norm");
      await tabTo(await page.locator("tbody a").first().textContent());
      await press("Enter");
      await see("[aria-label='Who launches it']", "train.py:20");
      await press("g");
      await see(".summary");
      await press("?");
      await see("dialog", "In a timeline");
      await press("Escape");
      await page.locator("dialog").waitFor({ state: "detached" });
      await press("/");
      await page.getByPlaceholder("Kernels, findings").waitFor();
      await page.keyboard.type("train.py:15 caller");
      await see(".matches > :first-child", "caller");
      await press("Enter");
      await see("h1", "train.py:15");
    });

    for (const [pane, setting] of Object.entries({ source: "line", ptx: "ptx", sass: "at" })) {
      test(`the code's keys, with the ${pane} pane alone`, async () => {
        await page.goto("about:blank");
        await open(`${PAGES}/memory.html`, `#/kernel/${sparse.id}/code?panes=${pane}`);
        await see(`.${pane} .text`, /\w/);
        const row = async () => Number((await page.locator(`.${pane} .cursor`).getAttribute("id")).split("-")[1]);
        const goesTo = async (key, wanted) => {
          await press(key);
          await soon(async () => assert.equal(await row(), wanted, key));
        };
        await press("j");
        await seeUrl(new RegExp(`${setting}=`));
        const start = await row();
        for (const [key, step] of Object.entries({ j: 1, ArrowDown: 2, k: 1, ArrowUp: 0 }))
          await goesTo(key, start + step);
        await press("h");
        await soon(async () => assert.notEqual(await row(), start));
        const hot = await row();
        await press("h");
        await soon(async () => assert.notEqual(await row(), hot));
        await goesTo("H", hot);
        await press("m");
        await seeUrl(/measure=idle/);
        await press("M");
        await seeUrl(/measure=issued/);

        const text = { source: "__shfl", ptx: "shfl.sync", sass: "SHFL" }[pane];
        await press("f");
        await page.keyboard.type(text, { delay: 30 });
        await see(`.${pane} .cursor`, text);
        const first = await row();
        await press("Enter");
        await see("[role=status]", pane === "source" ? " of " : "2 of ");
        await goesTo("Shift+Enter", first);
        await press("Escape");
        await goesTo("j", first + 1);
      });
    }

    test("a key acts on the view that the key before it chose", async () => {
      const [first, second] = kernelsOf("warps");
      await open(`${PAGES}/warps.html`, `#/kernel/${first.id}`);
      await see(".scroll .sheet");
      // Only microtasks run between them, as when the browser takes a second key before it tells of the new address.
      await page.evaluate(async () => {
        for (const key of ["2", "]"]) {
          dispatchEvent(new KeyboardEvent("keydown", { key }));
          for (let turn = 0; turn < 10; ++turn) await Promise.resolve();
        }
      });
      await seeUrl(new RegExp(`${second.id}/code`));
      await page.goBack();
      await see("h1", first.display_name);
      await page.goto("about:blank");
    });

    test("the keys of a kernel, a timeline and a comparison", async () => {
      const [first, second] = kernelsOf("warps");
      await open(`${PAGES}/warps.html`, `#/kernel/${first.id}`);
      await see(".scroll .sheet");
      const steps = [
        ["2", /\/code$/, ".code"],
        ["1", new RegExp(`${first.id}$`), ".scroll"],
        ["3", /\/warps$/, "canvas"],
        ["]", new RegExp(`${second.id}/warps`), `h1:has-text("${second.display_name}")`],
        ["[", new RegExp(`${first.id}/warps`), `.kernel:has(h1:has-text("${first.display_name}")) canvas`],
        ["w", /from=[1-9]/],
        ["a", /from=\d+/],
        ["d", /from=\d+/],
        ["s", /warps$/],
        ["w", /from=/],
        ["0", /warps$/],
        ["l", /sm=\d+/],
      ];
      for (const [key, url, ready = "canvas"] of steps) {
        const before = await page.evaluate(() => location.hash);
        await press(key);
        await soon(async () => assert.notEqual(await page.evaluate(() => location.hash), before, key));
        await seeUrl(url);
        await see(ready);
      }
      await open(`${PAGES}/bench.html`, "#/?pair=0");
      await see(".outcome");
      await press("]");
      await seeUrl(/pair=1/);
      await press("[");
      await seeUrl(/pair=0/);
      assert.deepEqual(problems.splice(0), []);
    });
  });
}
