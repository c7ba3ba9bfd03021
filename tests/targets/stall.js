// The twin of stall.c. usage: node stall.js SECONDS [DEPTH]
"use strict";
const STALL_MS = 0.0015;

function watchClock(seconds) {
  const start = performance.now();
  let last = start, lost = 0;
  while (last - start < seconds * 1000) {
    const now = performance.now();
    if (now - last > STALL_MS) lost += now - last;
    last = now;
  }
  return (100 * lost) / (last - start);
}

function descend(depth, seconds) {
  return depth > 0 ? descend(depth - 1, seconds) : watchClock(seconds);
}

const lost = descend(Number(process.argv[3] ?? 32), Number(process.argv[2]));
console.error(`lost_percent=${lost.toFixed(3)}`);
