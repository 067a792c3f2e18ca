// outer calls into C++, which calls middle, which calls leaf.
const vm = require('vm');

function leaf(seed) {
  for (let i = 0; i < 20000; i++) seed = (seed * 31 + i) | 0;
  return seed;
}

globalThis.middle = function middle() {
  const start = process.cpuUsage().user;
  let sum = 0;
  while (process.cpuUsage().user - start < process.argv[2] * 1000)
    for (let i = 0; i < 100; i++) sum += leaf(i);
  return sum;
};

function outer() {
  return vm.runInThisContext('middle()');
}

outer();
