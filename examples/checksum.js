// A small program with one hot function, for scripts/demo.
//   node checksum.js [milliseconds]
'use strict';

function checksum(bytes) {
  let hash = 0x811c9dc5 | 0;
  for (let i = 0, n = bytes.length; i < n; i++) {
    hash = Math.imul(hash ^ bytes[i], 0x01000193);
  }
  return hash;
}

function main(milliseconds) {
  const bytes = Buffer.alloc(4 << 20, 'jitlens');
  let hash = 0;
  const start = process.cpuUsage();
  do {
    hash = checksum(bytes);
  } while (process.cpuUsage(start).user < milliseconds * 1000);
  console.log(`checksum ${(hash >>> 0).toString(16)}`);
}

main(Number(process.argv[2] ?? 1000));
