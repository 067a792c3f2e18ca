// Runs one function for good. Once the file "go" exists, it makes many others, and then runs a
// second one beside the first.
'use strict';
const fs = require('fs');

function steady() {
  for (let i = 0; i < 200000; i++);
}

function afterwards() {
  for (let i = 0; i < 200000; i++);
}

while (!fs.existsSync('go')) steady();
for (let i = 0; i < 6000; i++) {
  new Function(`return ${i}`)();
  if (i % 100 === 0) steady();
}
for (;;) {
  steady();
  afterwards();
}
