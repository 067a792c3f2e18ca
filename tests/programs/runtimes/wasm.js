// Runs WebAssembly modules that it assembles itself. It prints "idle" when it is ready,
// and works once more for each line of its input.
const fs = require("fs");
const { Worker, isMainThread, workerData } = require("worker_threads");

const number = n => n < 128 ? [n] : [n & 127 | 128, ...number(n >> 7)];
const sized = bytes => [...number(bytes.length), ...bytes];
const list = items => [...number(items.length), ...items.flat()];
const text = string => sized([...Buffer.from(string)]);
const section = (id, bytes) => [id, ...sized(bytes)];

// All functions take an i32 and give one. Number 0 is an import, so the bodies count from 1.
function instantiate(bodies, names, callback = n => n) {
  const bytes = [
    0, 0x61, 0x73, 0x6d, 1, 0, 0, 0,
    ...section(1, list([[0x60, 1, 0x7f, 1, 0x7f]])),
    ...section(2, list([[...text("host"), ...text("callback"), 0, 0]])),
    ...section(3, list(bodies.map(() => [0]))),
    ...section(7, list([[...text("run"), 0, 1]])),
    ...section(10, list(bodies.map(body => sized([1, 1, 0x7f, ...body, 0x0b])))),
    ...section(0, [...text("other"), 1, 2, 3]),
    ...names ? section(0, [
      ...text("name"), ...section(0, text("module")),
      ...section(1, list(names.map((name, i) => [...number(i + 1), ...text(name)])))]) : []];
  const module = new WebAssembly.Module(new Uint8Array(bytes));
  return new WebAssembly.Instance(module, { host: { callback } }).exports.run;
}

// Repeats some instructions, which change local 1, as often as the argument says.
const loop = step => [0x03, 0x40, ...step, 0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x20, 1];
const multiply = [0x20, 1, 0x41, 31, 0x6c, 0x20, 0, 0x73, 0x21, 1];
// This one is too large to be inlined.
const spin = loop(Array(100).fill(multiply).flat());
const call = index => loop([0x41, 50, 0x10, index, 0x21, 1]);

function runFor(milliseconds, work) {
  const cpu = () => Object.values(process.cpuUsage()).reduce((a, b) => a + b) / 1000;
  for (const end = cpu() + milliseconds; cpu() < end;) work();
}

function several() {
  const runs = [instantiate([call(2), spin], ["outer", "inner"]),
                instantiate([call(2), spin], ["entry", "größe<T>::a-b c"]),
                instantiate([spin]), instantiate([call(2), spin])];
  return () => runs.forEach(run => runFor(100, () => run(100)));
}

// Each module is dropped, and the next may get its addresses. spans.json says when each has run.
function churn() {
  const spans = [];
  return () => {
    for (let i = 0; i < 20; i++) {
      const start = Number(process.hrtime.bigint());
      const run = instantiate([call(2), spin], ["outer", `f${spans.length}`]);
      runFor(40, () => run(100));
      spans.push([start, Number(process.hrtime.bigint())]);
      gc();
    }
    fs.writeFileSync("spans.json", JSON.stringify(spans));
  };
}

function callback() {
  const run = instantiate([call(2), call(0)], ["outer", "inner"], function back(n) { return n; });
  return () => runFor(400, () => run(1000));
}

// node's HTTP client parses with llhttp, which it has as WebAssembly.
function llhttp() {
  const headers = Array.from({ length: 200 }, (_, i) => `x-header-${i}: ${"v".repeat(40)}\r\n`);
  const reply = `HTTP/1.1 200 OK\r\n${headers.join("")}content-length: 0\r\n\r\n`;
  const server = require("net").createServer(
    socket => socket.unref().on("data", () => socket.write(reply)));
  const ready = new Promise(resolve => server.unref().listen(0, "127.0.0.1", resolve));
  return async () => {
    await ready;
    for (let i = 0; i < 200; i++) await fetch(`http://127.0.0.1:${server.address().port}`);
  };
}

function swc() {
  const source = "function f<T>(a: T, b: number): T { return b > 1 ? a : f(a, b + 1); }\n";
  return () => runFor(600, () => require("module").stripTypeScriptTypes(source.repeat(200)));
}

function worker() {
  return () => new Promise(done => new Worker(__filename, { workerData: "several" }).on("exit", done));
}

async function main() {
  const mode = workerData ?? process.argv[2];
  const work = { several, churn, callback, llhttp, swc, worker }[mode]();
  if (mode !== "churn" && mode !== "worker") await work();
  if (!isMainThread) return;
  console.log("idle");
  for await (const _ of require("readline").createInterface({ input: process.stdin })) {
    await work();
    console.log("idle");
  }
}

main();
