// The scenes that tests/e2e/runtimes.py describes.
"use strict";
const fs = require("fs");

function say(text) {
  fs.writeSync(1, text + "\n");
}

function awaitLine() {
  const byte = Buffer.alloc(1);
  while (fs.readSync(0, byte) === 1 && byte[0] !== 10);
}

// V8 names a method after its receiver, and sprof after the class that it is written in.
function place(site) {
  if (site.getLineNumber() === null) return [site.getFunctionName(), "<built-in>", 0];
  const path = site.isEval() ? "<eval>" : site.getFileName();
  const isTop = site.getEnclosingLineNumber() === 1 && site.getEnclosingColumnNumber() === 1;
  const name = isTop ? "<main>" : site.getFunctionName() ?? "<anonymous>";
  const isInClass = !site.isConstructor() && /^(Shape|TracingChannel)$/.test(site.getTypeName());
  return [isInClass ? `${site.getTypeName()}.${name}` : name, path, site.getLineNumber()];
}

function report() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.map(place);
  say("ready " + JSON.stringify(new Error().stack)); awaitLine();
}

class Shape {
  constructor(next) {
    this.pattern = /[/}]\{/.source + `}${{ a: "}" }.a}`; // } to mislead a scanner
    this.größe(next);
  }

  größe(next) {
    [1].forEach(() => {
      next();
    });
  }
}

function Old() {}
Old.prototype.inferred = function (next) {
  JSON.parse("1", function reviver() {
    next();
  });
};

function 递归(depth, next) {
  if (depth > 0) 递归(depth - 1, next);
  else next();
}

function* generate(next) {
  yield eval("0;\n(function evaluated() {\n next(); })()");
}

function backtrace() {
  const generated = () => generate(report).next();
  new Shape(() => new Old().inferred(() => 递归(3, generated)));
}

function work(steps) {
  let value = 1;
  for (let i = 0; i < steps; i++) value = (Math.imul(value, 31) + i) | 0;
  return value;
}

let kept = 0, unit = 0;
function sixty() { kept ^= work(6 * unit); }
function thirty() { kept ^= work(3 * unit); }
function ten() { kept ^= work(unit); }

function split() {
  say("ready");
  for (;;) {
    unit = (5000 + 10000 * Math.random()) | 0;
    sixty();
    thirty();
    ten();
  }
}

function left_3() { kept ^= work(2000); }
function left_2() { left_3(); }
function left_1() { left_2(); }
function right_3() { kept ^= work(2000); }
function right_2() { right_3(); }
function right_1() { right_2(); }

function chains() {
  say("ready");
  for (;;) {
    left_1();
    right_1();
  }
}

function grow(blocks) {
  blocks.push(Buffer.allocUnsafeSlow(1 << 20).fill(1));
}

function growScene() {
  const blocks = [];
  say("ready");
  awaitLine();
  for (let i = 0; i < 64; i++) {
    grow(blocks);
    kept ^= work(1000000);
  }
  say("done");
  awaitLine();
  return blocks;
}

({ backtrace, split, chains, grow: growScene })[process.argv[2]]();
