// Spends its time in code that has no file: `fileless.js MILLISECONDS`, for each kind.
const vm = require("vm");

const body = (mark) => `
  let sum = 0;
  for (let i = 0; i < 20000; i++) sum = (sum * 31 + i) | 0; /* ${mark} */
  return sum;`;
const unused = "function idle() { return 'never compiled' }\n";
const padding = `/* ${"far away ".repeat(50000)}${" ".repeat(300)}*/`;
const oneLine = body("in a long line").replaceAll("\n", "").replace("/*", "\n/*");
// The recorder may be slow to look up the last of them.
setTimeout(() => {}, 300);

const all = [
  eval(`${unused}(function evaluated() {${body("from eval")}})`),
  new Function(body("from Function")),
  vm.runInThisContext(`(function inVm() {${body("from vm")}})`, { filename: "/no/such/file.js" }),
  eval(`${padding}(function minified() {${oneLine.replaceAll("sum", "tiny")}})`),
  () => {
    for (let i = 0; i < 200; i++) require("path").normalize("/one/two/../three/./four");
  },
];

for (const work of all) {
  const end = process.cpuUsage().user + process.argv[2] * 1000;
  while (process.cpuUsage().user < end) work();
}
