// What the page unpacks must be what `--format json` says of the same input. tests/web/test_page.py makes the files.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { inflateSync } from "node:zlib";
import { buildSync } from "esbuild";

const modules = ["data/unpacking", "data/listing", "data/format", "data/numbers"];
const [bundle] = buildSync({
  stdin: {
    contents: modules.map((name) => `export * from "./${name}";`).join(""),
    resolveDir: fileURLToPath(new URL("../src", import.meta.url)),
  },
  bundle: true,
  format: "esm",
  write: false,
}).outputFiles;
const page = await import(`data:text/javascript,${encodeURIComponent(bundle.text)}`);

const read = (name) => readFileSync(`${process.env.PAGES}/${name}`, "utf8");

function chunk(name, id) {
  const [, size, text] = new RegExp(`id="data-${id}" data-bytes="(\\d+)">([^<]*)`).exec(read(`${name}.html`));
  return page.unpackedJson(inflateSync(page.fromBase91(text, Number(size))));
}

const kernelsOf = (name) =>
  JSON.parse(read(`${name}.json`)).kernels.map((kernel, rank) => ({
    kernel,
    listing: new page.Listing(chunk(name, `kernel-${rank}`)),
  }));

for (const name of ["memory", "stalls", "shapes", "old"]) {
  test(`${name}: each instruction has its text, place and measurements`, () => {
    const { files } = chunk(name, "index");
    for (const { kernel, listing } of kernelsOf(name)) {
      assert.equal(listing.size, kernel.instructions.length);
      kernel.instructions.forEach((one, index) => {
        const { counts, stalls } = listing.detail;
        const [place, access] = [listing.place(index), listing.accesses.get(index)];
        assert.deepEqual(
          [listing.offsets[index], listing.text[index], files[place?.file]?.path, place?.line],
          [one.offset, one.text, one.file, one.line],
        );
        assert.deepEqual(
          [counts?.warps[index], counts?.lanes[index], access?.sectors?.[0], access?.wavefronts?.[1]],
          [one.warps, one.lanes, one.sectors, one.ideal_wavefronts],
        );
        for (const reason of Object.keys({ ...stalls, ...one.stalls }))
          assert.equal(stalls[reason][index], one.stalls?.[reason] ?? 0);
      });
    }
  });
}

test("each instruction has the line of PTX that nvdisasm gives it", () => {
  for (const name of ["shapes", "banks"]) {
    const expected = JSON.parse(read(`${name}.ptx.json`));
    for (const { kernel, listing } of kernelsOf(name)) {
      // In the linked cubin, the callee follows the kernel, and its PTX is in another section.
      const wanted = [...expected[kernel.name], ...(name === "banks" ? expected._Z8far_awayf : [])];
      assert.deepEqual(
        listing.ptxLineOf.map((line) => listing.ptxLines[line - 1] ?? ""),
        wanted,
      );
    }
  }
});

test("a picture has as many sectors or passes as the figure beside it, and each lane is where its address is", () => {
  let drawn = 0;
  for (const { kernel, listing } of ["memory", "banks", "pairs"].flatMap(kernelsOf)) {
    for (const [index, { actual, measured, picture: number }] of listing.requests) {
      const one = kernel.instructions[index];
      const expected = measured
        ? (one.sectors || one.wavefronts || one.local_sectors) / one.warps
        : (one.predicted.sectors ?? one.predicted.wavefronts);
      assert.ok(Math.abs(actual - expected) < 0.0501, one.text);
      const { sectors, words, addresses } = listing.detail.pictures[number] ?? {};
      if (words) assert.equal(new Set(words.map(([, pass]) => pass)).size, actual, one.text);
      if (sectors) assert.equal(sectors.length, actual, one.text);
      addresses?.forEach((address, lane) => {
        if (address >= 0) assert.ok((sectors.find(([sector]) => sector === address >>> 5)[1] >>> lane) & 1);
      });
      drawn += Number(number !== undefined);
    }
  }
  assert.ok(drawn > 1000);
});

test("the load on each multiprocessor adds up to the time of its warps", () => {
  const launch = chunk("warps", "warps-0-0");
  const total = (values) => values.reduce((a, b) => a + b, 0);
  assert.equal(total(launch.sms.map(({ warps }) => warps.lengths.length)), launch.warps_launched);
  for (const { load, warps } of launch.sms) {
    const ratio = (total(load) * launch.length) / load.length / total(warps.lengths);
    assert.ok(Math.abs(ratio - 1) < 0.05, `${ratio}`);
  }
});

test("figures round into the next unit, and commands are quoted for a shell", () => {
  const plain = (text) => text.replace("\u00a0", " ");
  assert.deepEqual([0, 999, 999_600, 1_594_000, 3e12].map(page.duration).map(plain), [
    "0 ns",
    "999 ns",
    "1.00 ms",
    "1.59 ms",
    "3000 s",
  ]);
  assert.deepEqual([100, 1024, 49_152, 102_400].map(page.kibibytes).map(plain), [
    "100 B",
    "1 KiB",
    "48 KiB",
    "100 KiB",
  ]);
  assert.equal(page.shellLine(["./a", "it's $x", ""]), String.raw`./a 'it'\''s $x' ''`);
});
