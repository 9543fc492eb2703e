#!/usr/bin/env node
// measure.mjs FOLDER: the size and the speed of the HTML report of a large profile, which is made in FOLDER if it is
// not there yet. Needs the build that scripts/test makes, and nvcc.
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { loadavg } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { launch, openTab } from "../../web/tests/browser.mjs";

const build = fileURLToPath(new URL("../../build", import.meta.url));
const folder = resolve(process.argv[2] ?? `${build}/html-report`);
const runs = 5;
const parameters = "(const float* in, float* out, int n)";
const statements = 266;
let state = 1;
const draw = (count) => (state = (state * 48271) % 2147483647) % count;
const run = (program, ...words) => execFileSync(program, words, { cwd: folder, encoding: "utf8" });

/** A function of random statements, since unrolled code would compress better than a real program's does. */
function randomFunction(heading) {
  const v = () => `v${draw(24)}`;
  const kinds = [
    () => `${v()} += ${v()} * ${v()} + ${draw(999)}.5f;`,
    () => `${v()} += fmaxf(${v()}, ${v()} - ${v()}) * ${v()};`,
    () => `${v()} += in[i * ${1 + draw(9)} + ${draw(4096)}] * ${v()};`,
    () => `${v()} *= tile[(threadIdx.x + ${draw(64)}) % 256] + ${v()};`,
    () => `${v()} -= __int_as_float(__float_as_int(${v()}) ^ (i << ${draw(9)})) * ${v()};`,
  ];
  const plain = () => kinds[draw(kinds.length)]();
  const statement = (_, index) => {
    if (index % 60 === 20) return `if (${v()} > ${v()}) { ${plain()} ${plain()} out[i + ${draw(4096)}] = ${v()}; }`;
    if (index % 60 === 40) return `_Pragma("unroll 1") for (int k = 0; k < n; ++k) { ${plain()} ${plain()} }`;
    return index % 60 === 59 ? `tile[threadIdx.x] = ${v()}; __syncthreads();` : plain();
  };
  const names = Array.from({ length: 24 }, (_, index) => `v${index}`);
  return [
    `${heading}${parameters} {`,
    "const int i = blockIdx.x * blockDim.x + threadIdx.x;",
    ...names.map((one, index) => `float ${one} = in[i + ${index} * n];`),
    ...Array.from({ length: statements }, statement),
    `out[i] = ${names.join(" + ")};\n}\n`,
  ].join("\n  ");
}

function makeProfile() {
  // The large kernel is made of calls: as one function, it would take the compiler many minutes.
  const parts = Array.from({ length: 57 }, (_, index) => `part_${index}`);
  const source = [
    "__shared__ float tile[256];",
    ...parts.map((name) => randomFunction(`__device__ __noinline__ void ${name}`)),
    `__global__ void large${parameters} {\n${parts.map((name) => `  ${name}(in, out, n);\n`).join("")}}`,
    ...Array.from({ length: 8 }, (_, index) => randomFunction(`__global__ void small_${index}`)),
  ];
  writeFileSync(`${folder}/large.cu`, source.join("\n"));
  const nvcc = /^NVCC:\w+=(.*)/m.exec(readFileSync(`${build}/CMakeCache.txt`, "utf8"))[1];
  run(nvcc, "-cubin", "-lineinfo", "-arch=sm_90", "large.cu");
  writeFileSync(`${folder}/sizes`, run(`${build}/programs/large_profile`, "large.cubin", "large.wsp"));
}

async function milliseconds(action) {
  const start = performance.now();
  await action();
  return performance.now() - start;
}

/** In the page: waits for an element, and then until it has been drawn. */
const drawn = (selector) =>
  new Promise((done) => {
    const look = () => (document.querySelector(selector) ? setTimeout(done) : requestAnimationFrame(look));
    requestAnimationFrame(look);
  });

/** In the page: the time between frames, while the listing moves by `pixels` in each. */
async function scrollFrames(pixels) {
  const rows = document.querySelector(".sass .rows");
  const gaps = [];
  rows.scrollTop = 0;
  for (let last = await new Promise(requestAnimationFrame); gaps.length < 300;) {
    rows.scrollTop += pixels || rows.scrollHeight / 300;
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  if (Math.abs(rows.querySelector(".row").offsetTop - rows.scrollTop) > 10_000) throw new Error("the rows lag behind");
  return gaps;
}

const quantile = (values, share) => values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))];
const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);

mkdirSync(folder, { recursive: true });
if (!existsSync(`${folder}/sizes`)) makeProfile();
const [kernels, instructions, longest] = readFileSync(`${folder}/sizes`, "utf8").split(" ").map(Number);
const count = (number) => number.toLocaleString("en-US");
console.log(`${kernels} kernels, ${count(instructions)} instructions, ${count(longest)} in the longest\n`);
const warpsight = `${build}/bin/warpsight`;
if (!existsSync(`${folder}/large.html`) || statSync(`${folder}/large.html`).mtimeMs < statSync(warpsight).mtimeMs) {
  const writing = await milliseconds(() =>
    run(warpsight, "report", "large.wsp", "--format", "html", "-o", "large.html"),
  );
  console.log(`Writing the file took ${(writing / 1000).toFixed(1)} s.`);
}
console.log(`The file has ${(statSync(`${folder}/large.html`).size / 1e6).toFixed(1)} MB.`);
console.log(`The load average is ${loadavg()[0].toFixed(1)}.\n`);

// The time that the page's own thread works for is given too, since other programs barely change that.
const figures = new Map();
const browser = await launch();
for (let round = 0; round < runs; ++round) {
  const { page, problems, open } = await openTab(browser);
  const tools = await page.context().newCDPSession(page);
  await tools.send("Performance.enable", { timeDomain: "threadTicks" });
  const worked = async () =>
    1000 * (await tools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
  const measure = async (what, action) => {
    const before = page.url() === "about:blank" ? 0 : await worked();
    const times = await action();
    if (!figures.has(what)) figures.set(what, { times: [], work: [] });
    figures.get(what).work.push(((await worked()) - before) / times.length);
    figures.get(what).times.push(...times);
  };
  const visit = (fragment, selector) => async () => [
    await milliseconds(() => open(`${folder}/large.html`, fragment).then(() => page.evaluate(drawn, selector))),
  ];
  await measure("Opening it, until the summary is drawn", visit("", "tbody a"));
  const slowest = await page.evaluate(() => document.querySelector("a[href^='#/kernel/']").getAttribute("href"));
  await measure("Opening the longest listing", visit(`${slowest}/code`, ".sass .row"));
  if (round === 0) {
    await measure("A frame, scrolling it by 5 rows in each", () => page.evaluate(scrollFrames, 100));
    await measure("A frame, dragging it from end to end", () => page.evaluate(scrollFrames, 0));
  }
  await measure("Opening the timeline", visit("#/timeline", "canvas"));
  if (problems.length) throw new Error(problems.join("\n"));
  await page.close();
}
await browser.close();
row("What", "Median", "Worst", "The page's own work");
row("---", "---:", "---:", "---:");
for (const [what, { times, work }] of figures)
  row(what, ...[quantile(times, 0.5), quantile(times, 1), quantile(work, 0.5)].map((ms) => `${ms.toFixed(0)} ms`));
