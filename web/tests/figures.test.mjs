// Opens the report of every fixture, reads its figures back from the page, and holds them to the JSON of the same input.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { launch, openTab, soon } from "./browser.mjs";

const { PAGES, FIXTURES } = process.env;
const browser = await launch();
const { page, problems, open } = await openTab(browser);
after(() => browser.close());

const scales = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9, "%": 0.01, k: 1e3, M: 1e6, G: 1e9, T: 1e12, KiB: 1024 };

/** The first figure in `text` must be `value`, to the last digit that it shows. */
function shows(text, value, what) {
  const [, digits, decimals = "", unit] =
    /(\d[\d,]*(?:\.(\d+))?)\s?(ns|µs|ms|s\b|%|KiB|[kMGT])?/.exec(text ?? "") ?? [];
  if (value === undefined) return assert.equal(digits, undefined, `${what}: ${text}`);
  const scale = scales[unit] ?? 1;
  const error = Math.abs(Number(digits?.replaceAll(",", "")) - value / scale);
  const isTiny = /^<(1|0\.1)%/.test(text) && value < 0.0055;
  assert.ok(
    isTiny || error <= 0.56 * 10 ** -decimals.length + 1 / Math.max(scale, 1e3) + Number(scale === 1),
    `${what}: ${text} for ${value}`,
  );
}

/** Goes to a view, and gives its facts, its tables by panel and column, and more, as text. */
const read = (fragment, ready) =>
  page.evaluate(
    async ([hash, selector]) => {
      document.querySelector("main").dataset.old = "";
      location.hash = "#/none";
      const until = async (wanted) => {
        while (!document.querySelector(wanted)) await new Promise((done) => setTimeout(done));
      };
      await until("main:not([data-old]) .blank");
      location.hash = hash;
      await until(selector);
      const all = (wanted, root = document) => [...root.querySelectorAll(wanted)];
      const texts = (wanted, root) => all(wanted, root).map((one) => one.textContent);
      const rowsOf = (panel) =>
        all("tbody tr", panel).map((row) =>
          Object.fromEntries(
            texts("thead th", row.closest("table")).map((title, at) => [title, row.cells[at].textContent]),
          ),
        );
      return {
        facts: Object.fromEntries(all(".facts > div").map((one) => texts("dt, dd", one))),
        tables: Object.fromEntries(all(".panel").map((panel) => [panel.ariaLabel.split(",")[0], rowsOf(panel)])),
        units: texts("[aria-label='How busy each unit is'] .figure"),
        flow: all(".flow .band").map((band) => texts("text", band.parentNode)),
        cards: all(".finding").map((card) => ({
          gain: texts(".gain", card)[0],
          saved: texts("footer b", card)[0],
          href: card.querySelector(".where a")?.getAttribute("href"),
        })),
        inView: texts(".in-view b"),
      };
    },
    [fragment, ready],
  );

const isProbed = (launches) => !launches.time || launches.time.probed === true;

function checkRow(row, kernel, total) {
  const what = kernel.display_name;
  shows(row.Time, kernel.estimated_total_ns, what);
  shows(row.Share, kernel.estimated_total_ns && kernel.estimated_total_ns / total, what);
  shows(row.Launches, kernel.launches, what);
  shows(row.Registers, kernel.resources.registers, what);
  shows(row.Occupancy, (kernel.classes ?? kernel.configs)[0].occupancy?.theoretical, what);
  shows(row["Lanes busy"], kernel.totals && kernel.totals.lanes / kernel.totals.warps / 32, what);
  if (kernel.classes?.[0] && isProbed(kernel.classes[0])) assert.match(row.Time, /^</, what);
}

function checkOverview({ facts, tables, flow, cards, units }, kernel) {
  const what = kernel.display_name;
  const [main] = kernel.classes;
  const each = facts["Each launch"] ?? facts["Each launch of the first kind"];
  shows(each, (main.time ?? main.probed_time)?.median_ns, what);
  assert.equal(each.startsWith("<"), isProbed(main), what);
  const ofOne = (total) => total / main.counted_launches;
  if (main.totals) {
    const { bytes_requested_by_space: bytes = {}, flops, sectors } = main.totals;
    shows(facts["Work in a launch"], flops ? ofOne(flops) : undefined, what);
    shows(flow[0][0], ofOne((bytes.global ?? 0) + (bytes.generic ?? 0)), `${what} requests`);
    if (sectors) shows(flow[1][0], 32 * ofOne(sectors), `${what} sectors`);
  }
  if (kernel.traffic) {
    shows(flow.at(-2)[0], kernel.traffic.l2_bytes, `${what} L2`);
    shows(flow.at(-1)[0], kernel.traffic.dram_bytes, `${what} DRAM`);
  }
  const busiest = Object.values(kernel.utilization ?? {}).sort((a, b) => b - a);
  if (!kernel.counters) units.forEach((text, rank) => shows(text, busiest[rank], `${what} units`));
  tables["Kinds of launch"]?.forEach((row, rank) => {
    shows(row.Launches, kernel.classes[rank].launches, what);
    shows(row.Total, kernel.classes[rank].estimated_total_ns, what);
  });
  tables["Who launches it"]?.forEach((row) =>
    assert.ok(kernel.callers.some(({ launches }) => launches === Number(row.Launches.replaceAll(",", "")))),
  );
  for (const row of tables["Hottest lines"] ?? []) {
    const lines = kernel.lines.filter(({ file, line }) => row.Line === `${file.split("/").at(-1)}:${line}`);
    if (lines.length === 1) shows(row.Issued, lines[0].warps, `${what} ${row.Line}`);
  }
  (kernel.findings ?? []).forEach((finding, rank) => {
    shows(cards[rank].gain, finding.measured_speedup ?? finding.estimated_speedup, what);
    shows(cards[rank].saved, finding.saved_ns || undefined, what);
  });
}

async function checkLink(href, { offsets, rule }) {
  await read(href, ".sass .row");
  const own = offsets.map((offset) => offset.toString(16).padStart(4, "0"));
  await soon(async () => {
    const { inSight, selected, heading } = await page.evaluate(() => {
      const box = document.querySelector(".sass .rows").getBoundingClientRect();
      const rows = [...document.querySelectorAll(".sass :is(.linked, .cursor)")];
      return {
        selected: rows.map((row) => row.querySelector(".label").textContent),
        inSight: rows.some(
          (row) => row.getBoundingClientRect().top >= box.top && row.getBoundingClientRect().bottom <= box.bottom,
        ),
        heading: document.querySelector(".figures h3 small").textContent,
      };
    });
    assert.ok(inSight && selected.every((offset) => own.includes(offset)), `${rule} at ${href}`);
    assert.equal(Number(heading.replace(/\D/g, "")), own.length);
  });
}

for (const name of FIXTURES.split(" ")) {
  test(`${name}: the page has the figures of the JSON, and each finding's link selects its instructions`, async () => {
    const { kernels, program } = JSON.parse(readFileSync(`${PAGES}/${name}.json`, "utf8"));
    await open(`${PAGES}/${name}.html`);
    await page.locator("h1").waitFor();
    const total = kernels.reduce((sum, kernel) => sum + (kernel.estimated_total_ns ?? 0), 0);
    const { tables } = await read("#/?sort-rows=9999", ".summary");
    assert.equal(tables.Kernels.length, kernels.length);
    tables.Kernels.forEach((row, rank) => checkRow(row, kernels[rank], total));
    for (const kernel of kernels.filter(({ instructions, classes }) => instructions?.length && classes)) {
      const overview = await read(`#/kernel/${kernel.id}`, ".scroll .sheet");
      checkOverview(overview, kernel);
      for (const [rank, finding] of (kernel.findings ?? []).entries()) {
        if (finding.offsets.length) await checkLink(overview.cards[rank].href, finding);
      }
    }
    if (program) {
      const [busy, idle, own] = (await read("#/timeline", ".in-view")).inView;
      shows(busy, program.gpu_busy_ns, "busy");
      shows(idle, program.wall_ns - program.gpu_busy_ns - program.own_ns, "idle");
      shows(own ?? "0", program.own_ns, "own");
    }
    assert.deepEqual(problems.splice(0), []);
  });
}
