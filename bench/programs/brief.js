// Code that lives only briefly: brief.js functions|workers.
const { Worker, isMainThread } = require("worker_threads");

const source = (k) => `return function f${k}() {
  let sum = 0;
  for (let i = 0; i < 20000; i++) sum = (sum * 31 + i + ${k}) | 0;
  return sum;
}`;

function runNew(k, milliseconds) {
  const made = new Function(source(k))();
  for (const end = performance.now() + milliseconds; performance.now() < end; ) made();
}

function relay(left) {
  if (left) new Worker(__filename).on("exit", () => relay(left - 1));
}

if (!isMainThread) runNew(0, 25);
else if (process.argv[2] === "workers") relay(10);
else {
  for (let k = 0; k < 200; k++) {
    runNew(k, 5);
    globalThis.garbage = new Array(300000).fill(k);
  }
}
