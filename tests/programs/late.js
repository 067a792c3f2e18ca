// Runs one function until a file named "go" appears, and then one that did not exist before.
'use strict';
const fs = require('fs');

function early(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum + i) | 0;
  return sum;
}

while (!fs.existsSync('go')) early(100000);

const latecomer = eval(`(function latecomer(n) {
  let sum = 1;
  for (let i = 0; i < n; i++) sum = Math.imul(sum ^ i, 0x1234567);
  return sum;
})`);

// Through a native function, so that it is not inlined here.
const sizes = [100000];
for (;;) JSON.stringify(sizes, (_, n) => (n === sizes ? n : Reflect.apply(latecomer, null, [n])));
