// Hashes a buffer, more slowly than it need be. docs/tutorial.md finds out why.
'use strict';

function hash(bytes) {
  let sum = 0;
  for (let i = 0; i < bytes.length; i++) {
    sum = (sum * 31 + bytes[i]) % 2 ** 32;
  }
  return sum;
}

const bytes = Buffer.alloc(1 << 20, 'jitlens');
let sum = 0;
for (let round = 0; round < 100; round++) {
  sum = hash(bytes);
}
console.log(sum.toString(16));
