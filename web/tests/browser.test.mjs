// Follows a reader through the reports that tests/web/test_page.py makes. What the page should say comes from the JSON
// of the same command. Every test also fails on a console message, a dialog or a network request.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { after, test } from "node:test";
import { launch, openTab, soon } from "./browser.mjs";

const { PAGES, MARKUP } = process.env;
const browser = await launch();
const { page, problems, open } = await openTab(browser);
after(() => browser.close());

/** `body` gets the JSON that goes with the page. */
function reading(name, title, body) {
  test(title, async () => {
    await open(`${PAGES}/${name}.html`);
    await page.locator("h1").waitFor();
    await body(JSON.parse(readFileSync(`${PAGES}/${name}.json`, "utf8")));
    assert.deepEqual(problems.splice(0), []);
  });
}

/** Two frames: one in which the page takes its sizes, and one in which it has drawn with them. */
const drawn = () =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));

/** Moves the pointer down the page until a tip has this text, and gives the height at which it does. */
async function hoverDown(x, from, to, text) {
  for (let y = from; y < to; y += 6) {
    await page.mouse.move(x, y);
    await drawn();
    if (await page.getByRole("tooltip").filter({ hasText: text }).count()) return y;
  }
  assert.fail(`no tip says ${text}`);
}

const see = (selector, text) => page.locator(selector, { hasText: text }).first().waitFor();
const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();
const press = (key) => page.keyboard.press(key);
const visit = (fragment) => page.evaluate((hash) => (location.hash = hash), fragment);
const column = (number) => page.locator(`tbody td:nth-child(${number})`).allInnerTexts();
const seeSoMany = (selector, count) =>
  soon(async () => assert.equal(await page.locator(selector).count(), count, selector));
const most = (items, worth) => items.reduce((best, one) => (worth(one) > worth(best) ? one : best));
const hex = (offset) => offset.toString(16).padStart(4, "0");
const baseName = (path) => path.split("/").at(-1);
const named = ({ kernels }, name) => kernels.find((kernel) => kernel.display_name === name);
const picture = () => page.locator("canvas").evaluate((canvas) => canvas.toDataURL());

reading(
  "memory",
  "the first screen names the slowest kernel and the best fix, which leads to its line",
  async (json) => {
    await see("h1", json.kernels[0].display_name);
    await see(".verdict", json.kernels[0].verdict);
    const warnings = json.kernels.flatMap(({ findings, estimated_total_ns: time }) =>
      findings
        .filter(({ severity }) => severity === "warning")
        .map((finding) => ({ ...finding, saved: time * (1 - 1 / (finding.estimated_speedup ?? 1)) })),
    );
    const best = most(warnings, ({ saved }) => saved);
    const card = page.locator(".finding").first();
    await card.filter({ hasText: best.fix }).waitFor();
    const { y, height } = await card.boundingBox();
    assert.ok(y + height < page.viewportSize().height);

    await card.getByRole("link", { name: `${baseName(best.file)}:${best.line}` }).click();
    await see(".source .cursor .label", String(best.line));
    await see(".inspector .fix", best.fix);
    await see(".ptx .linked");
    await see(".sass .linked .label", new RegExp(`^(${best.offsets.map(hex).join("|")})$`));
    await page.goBack();
    await see("h1", "spent in kernels");
  },
);

reading("memory", "the worst line is found by any measure, and its URL brings it back", async (json) => {
  const kernel = named(json, "spmv_by_warp");
  await follow(kernel.display_name);
  await follow("Code");
  const busiest = kernel.lines.toSorted((a, b) => b.warps - a.warps);
  await see(".source .cursor .label", String(busiest[0].line));
  await see(".inspector", busiest[0].warps.toLocaleString("en-US"));
  await press("h");
  await see(".source .cursor .label", String(busiest[1].line));

  await page.getByLabel("Heat").selectOption("wasted");
  await page.waitForURL(/measure=wasted/);
  await page.locator(".sass .row").nth(20).click();
  await see(".sass .cursor");
  const worst = most(kernel.instructions, ({ sectors = 0, ideal_sectors: ideal = 0 }) => sectors - ideal);
  await page.getByRole("button", { name: "Next hottest" }).click();
  await see(".sass .cursor", worst.text);
  await page.reload();
  await see(".sass .cursor .label", hex(worst.offset));
  await see(".source .linked .label", String(worst.line));
  await see(".picture", `${Number((worst.sectors / worst.warps).toFixed(1))} sectors a request`);
  await see(".gutter .loop, .gutter .branch");

  await press("f");
  await page.keyboard.type("shfl.down");
  await press("Escape");
  await see(".sass .cursor", "SHFL.DOWN");
  await press("k");
  const above = kernel.instructions[kernel.instructions.findIndex(({ text }) => text.includes("SHFL.DOWN")) - 1];
  await see(".sass .cursor .label", hex(above.offset));
});

reading("stalls", "an arrow leads from a stall to the load that it waits for", async (json) => {
  const waiting = ({ stalls }) => stalls?.long_scoreboard ?? 0;
  const kernel = most(json.kernels, ({ instructions }) => waiting(most(instructions, waiting)));
  await visit(`#/kernel/${kernel.id}/code?at=${most(kernel.instructions, waiting).offset}`);
  await see(".gutter .wait");
  await see(".waiting .bars > :first-child", "Memory load");
  await press("c");
  await see(".sass .cursor", "LDG");
});

reading("banks", "the lanes of a request are drawn on sectors and on banks", async ({ kernels: [kernel] }) => {
  const offsetOf = (opcode) => kernel.instructions.find(({ text }) => text.startsWith(opcode)).offset;
  const counts = { LDG: [".sector", 32], STG: [".sector", 4], LDS: [".conflict", 31], STS: [".wanted", 32] };
  for (const [opcode, [selector, count]] of Object.entries(counts)) {
    await visit(`#/kernel/${kernel.id}/code?at=${offsetOf(opcode)}`);
    await see(".picture code", opcode);
    await seeSoMany(`.picture ${selector}`, count);
  }
  await page.getByLabel("Heat").selectOption("time");
  await see(".missing", "warpsight profile -- ./your-program");
});

reading("warps", "the timeline zooms, and opens a launch's multiprocessors and their warps", async (json) => {
  const [kernel] = json.kernels;
  await follow("Timeline");
  await see("[role=status]", "Drag to zoom");
  // The first kernel's own row is below the streams; a click on its name zooms to its launch.
  await drawn();
  const { x, y } = await page.locator("canvas").boundingBox();
  const row = await hoverDown(x + 40, y + 30, y + 300, kernel.display_name);
  await page.mouse.click(x + 40, row);
  await see("[role=status]", " of ");
  await page.mouse.click(x + 700, row);
  await see(".facts", `Tail${Math.round(100 * kernel.spread.tail)}%`);

  await drawn();
  const whole = await picture();
  await page.mouse.move(400, 500);
  await page.mouse.down();
  await page.mouse.move(500, 500);
  await page.mouse.up();
  await page.waitForURL(/from=\d+&to=\d+/);
  await soon(async () => assert.notEqual(await picture(), whole));
  await press("0");
  await page.waitForURL(/warps$/);
  await soon(async () => assert.equal(await picture(), whole));

  await page.mouse.click(200, 500);
  await page.waitForURL(/sm=\d+/);
  await hoverDown(200, 300, 800, /Block \d+, warp \d/);
});

reading("memory", "kernels are sorted, filtered and searched for; terms explain themselves", async (json) => {
  await page.getByRole("button", { name: "Registers" }).click();
  await see("[aria-sort=descending]");
  const registers = json.kernels.map(({ resources }) => resources.registers).sort((a, b) => b - a);
  await soon(async () => assert.deepEqual((await column(5)).map(Number), registers));
  await page.getByLabel("Filter kernels").fill("GEMM");
  await page.locator("tbody tr:nth-child(3)").waitFor({ state: "detached" });
  await page.getByRole("button", { name: "Occupancy" }).hover();
  await see("[role=tooltip]", "warp slots");

  await page.locator("h1 span").click();
  await press("/");
  await page.getByPlaceholder("Kernels, findings").pressSequentially("tensor");
  await see(".matches > :first-child", "tensor_gemm");
  await press("Enter");
  await see("[aria-label=Occupancy]", "Registers are the limit");
  await see(".missing", `--collect counters --kernel id:${named(json, "tensor_gemm").id}`);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await press("t");
  await soon(async () => assert.notEqual(await background(), light));
});

reading("compare", "two variants are compared: figures, findings and code", async ({ comparisons: [pair] }) => {
  await see("h1", "1 kernel differs");
  const shared = pair.changes.find(({ metric }) => metric.includes("shared"));
  assert.equal(shared.new - shared.old, 32 * 4);
  await see(".metrics tr", new RegExp(`${shared.old.toLocaleString("en-US")}.*${shared.new.toLocaleString("en-US")}`));
  await see("[aria-label^='Findings gone']", "Bank conflict");
  await see(".hunk .added", pair.code.hunks.find(({ added }) => added.length).added[0].text);
});

reading("bench", "a bench shows its verdict, and every run's time", async ({ variants, comparisons: [total] }) => {
  await see("h1", `${MARKUP} is`);
  await see(".outcome", total.verdict);
  await seeSoMany("circle.run", variants.flatMap((one) => one.samples_ns).length);
  await see(".uplot canvas");
  await press("]");
  await page.waitForURL(/pair=/);
  assert.equal(await page.locator("img").count(), 0);
});

reading("markup", "markup in a name, a path, a command or a source file is shown as text", async ({ kernels }) => {
  await see("h1", MARKUP);
  await see(".subject", MARKUP);
  await see(".quote", MARKUP);
  await page.locator(".quote").first().click();
  await see(".source header", MARKUP.replaceAll("/", ""));
  await see("#Source-0 .text", MARKUP);
  await page.locator("h1").hover();
  await see("[role=tooltip]", kernels[0].name);
  await press("1");
  await see("td code", MARKUP);
  assert.equal(await page.locator("img").count(), 0);
});

for (const name of ["memory", "ranges", "old", "resources", "shapes"]) {
  reading(name, `${name}: every view opens, and shows no figure that is not one`, async ({ kernels }) => {
    const views = kernels.slice(0, 2).flatMap(({ id }) => ["", "/code", "/warps"].map((tab) => `kernel/${id}${tab}`));
    const nonsense = [
      `kernel/${kernels[0].id}/code?at=x&line=1e9&ptx=-1&measure=x&panes=x`,
      "kernel/none",
      "timeline?to=-1",
    ];
    for (const view of [...views, "findings", ...nonsense, ""]) {
      await page.locator("main").evaluate((main) => (main.dataset.old = ""));
      await visit(`#/${view}`);
      await see("main:not([data-old]) :is(.sheet, .code, .timeline, .blank)");
      assert.doesNotMatch(await page.locator("main").innerHTML(), /NaN|undefined|Infinity|cannot be shown/, view);
    }
  });
}

test("a damaged file says so", async () => {
  const whole = readFileSync(`${PAGES}/old.html`, "utf8");
  writeFileSync(`${PAGES}/damaged.html`, whole.replace(/(id="data-kernel-0"[^>]*>.{99}).{9}/, "$1"));
  await open(`${PAGES}/damaged.html`);
  await page.locator("h1 a").click();
  await see(".blank", "damaged");
  writeFileSync(`${PAGES}/cut.html`, whole.slice(0, whole.indexOf('id="data-index"')));
  await open(`${PAGES}/cut.html`);
  await see(".blank", "cut short");
});

reading("example_tools", "a tool's totals and columns are shown, and its share is summed by line", async (json) => {
  await visit(`#/kernel/${named(json, "loads").id}`);
  await see("h2", "Tool zero-loads");
  await see("td", "16,896 of 38,400");
  await see("td", "768 of 1,536");
  await see("td", "LDS");
  await see(".finding", "100% of the values loaded are zero");
});

reading("training", "a reader goes from the step to an op, to its kernel, and to the host's timeline", async (json) => {
  const { findings, phases, main_phase: main } = json.program;
  await see("h1", `${phases[main].steps} steps of`);
  for (const { fix } of findings) await see(".finding", fix);
  const group = json.groups.find(({ kernel }) => kernel);
  const kernel = json.kernels.find(({ id }) => id === group.kernel);
  await follow(group.op);
  await see("h1", group.op);
  await follow(kernel.display_name);
  await see("[aria-label='Who launches it']", `${baseName(group.file)}:${group.line}`);
  await follow(group.op);
  await follow("All by op");
  await page.getByRole("button", { name: "Line", exact: true }).first().click();
  await see("td", `${baseName(group.file)}:${group.line}`);
  await visit("#/timeline");
  await page.locator("canvas").waitFor();
  await hoverDown(page.viewportSize().width - 200, 110, 700, /step|waits for|own pause/);
});

reading("steps", "a comparison of whole programs gives their steps", async () => {
  await see("td", "idle: launches");
  await page
    .getByRole("button", { name: /^Show \d+ more/ })
    .first()
    .click();
  await see("td", "aten::copy_");
});

reading("pairs", "Back, a reload and a copied link restore the rows and the place", async () => {
  await follow("Findings");
  await page.getByRole("button", { name: /^Show \d+ more/ }).click();
  const last = page.locator("tbody tr").last().getByRole("link").first();
  await last.scrollIntoViewIfNeeded();
  const place = async () => [
    await page.locator("tbody tr").count(),
    await page.locator("main").evaluate((main) => main.scrollTop),
  ];
  const before = await place();
  assert.ok(before[0] > 40 && before[1] > 1000);
  await last.click();
  await see(".inspector");
  await page.goBack();
  await soon(async () => assert.deepEqual(await place(), before));
  await page.reload();
  await soon(async () => assert.deepEqual(await place(), before));
  const copied = page.url();
  await page.goto("about:blank");
  await page.goto(copied);
  await soon(async () => assert.deepEqual(await place(), before));
});

reading(
  "warps",
  "the multiprocessor that finishes last is named, and opens with a click",
  async ({ kernels: [kernel] }) => {
    await visit(`#/kernel/${kernel.id}/warps`);
    const { sm } = most(kernel.timelines[0].sms, ({ end_ns: end }) => end);
    await page.getByRole("button", { name: `SM ${sm}`, exact: true }).click();
    await page.waitForURL(new RegExp(`sm=${sm}\\b`));
  },
);

reading("unrelated", "profiles that share no kernel still show their times", async ({ comparisons }) => {
  assert.ok(comparisons.every(({ verdict }) => verdict === "added" || verdict === "removed"));
  await see("tbody tr", /gather.*µs/);
  await seeSoMany(".missing", 0);
});

reading("reported", "a measured gain is shown as measured, beside the estimate", async ({ kernels }) => {
  const kernel = kernels.find(({ findings }) => findings[0]?.measured_speedup < 9);
  const { measured_speedup: measured, estimated_speedup: estimated } = kernel.findings[0];
  await visit(`#/kernel/${kernel.id}`);
  await see(".gain", `${measured.toFixed(1)}× faster when tried`);
  await see(".finding", `The estimate was ${estimated.toFixed(1)}×`);
});

reading("roles", "a kernel's warp roles are shown", async ({ kernels }) => {
  const kernel = kernels.find(({ roles }) => roles?.length > 1);
  await visit(`#/kernel/${kernel.id}`);
  for (const { name, warps } of kernel.roles) await see("tr", `${name}${warps}`);
});
