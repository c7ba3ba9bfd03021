// Prints "ready", and works for ever in the way that its argument names.
"use strict";
const fs = require("fs");
const vm = require("vm");
const { Worker, isMainThread } = require("worker_threads");

let kept;

function lines(x, unit) {
  for (let i = 0; i < 3 * unit; i++) x = (x * 3 + i) & 0xffff; // three quarters
  for (let i = 0; i < unit; i++) x = (x * 3 + i) & 0xffff; // one quarter
  return x;
}

// Most of the time goes to prologues, epilogues and built-in code that has no frame.
function left_3(x) { return x + 1; }
function left_2(x) { return left_3(x, x) + 1; }
function left_1(x) { return left_2(x) + 1; }
function right_3(x, y) { return y ? y : x; }
function right_2(x) { return right_3(x) + 1; }
function right_1(x) { return right_2(x) + 1; }

function calls() {
  for (let i = 0; i < 10000; i++) kept = left_1(i) + right_1(i);
}

// Each closure is gone, and another in its place, soon after it has run.
function closures() {
  for (let i = 0; i < 1000; i++) {
    const left_2 = () => { for (let j = 0; j < 20; j++) kept = [i, j]; };
    const left_1 = () => { left_2(); };
    const right_2 = () => { for (let j = 0; j < 20; j++) kept = [j, i]; };
    const right_1 = () => { right_2(); };
    left_1();
    right_1();
  }
}

function allocate() {
  kept = Array.from({ length: 20000 }, function young(_, i) { return { i, next: () => i }; });
}

function compile() {
  kept = new Function(`${Math.random()};` + "if (kept) kept += 1;".repeat(500));
}

const text = "ab".repeat(20000);
function match() {
  for (let i = 0; i < 10; i++) kept = /(?:a|b)[^c]\d/.test(text);
}

// It counts its argument down to zero.
const countDown = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(
  "0061736d0100000001050160017f0003020100070501016600000a10010e000340200041016b22000d000b0b",
  "hex"))).exports.f;
function assembly() {
  countDown(2000000);
}

function variety() {
  allocate();
  compile();
  match();
  assembly();
}

// Generations are alike but for their names and lines, so each takes the place of an earlier one.
let generation = 0;
function runGeneration() {
  const n = generation++;
  vm.runInThisContext(`${"\n".repeat(n % 5)}(function outer_${n}() { const inner_${n} = (x) => { \
    for (let i = 0; i < 3000; i++) x = (x * 3 + i) & 0xffff; return x; }; \
    for (let i = 0; i < 200; i++) inner_${n}(i); })`, { filename: `/${n}.js` })();
}
const callers = [function caller_0() { runGeneration(); }, function caller_1() { runGeneration(); },
                 function caller_2() { runGeneration(); }];

function replace() {
  callers[generation % 3]();
  gc();
}

if (isMainThread && process.argv[2] === "variety") new Worker(__filename, { argv: ["lines"] });
else fs.writeSync(1, "ready\n");
// A round of constant length could keep step with the samples.
const unevenLines = () => lines(1, (5000 + 10000 * Math.random()) | 0);
const work = { lines: unevenLines, calls, closures, variety, replace }[process.argv[2]];
for (;;) work();
