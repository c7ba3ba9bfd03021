// Waits under a frame of every tier, and says so as the scene "backtrace" does. Each line of input
// then takes it to the next state. It needs --allow-natives-syntax and --expose-gc.
import fs from "fs";
import url from "url";
import vm from "vm";

const hasMaglev = Number(process.versions.v8.split(".")[0]) >= 13;
let isWarm = false;

function place(site) {
  const path = site.getFileName().replace(/^file:.*/, url.fileURLToPath);
  return [site.getFunctionName() ?? "<main>", path, site.getLineNumber()];
}

function report(tiers) {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.map(place);
  const wait = (said) => fs.writeSync(1, `ready ${JSON.stringify(said)}\n`) && fs.readSync(0, Buffer.alloc(1));
  wait({ tiers, backtrace: new Error().stack.filter(([, path]) => !path.startsWith("node:")) });
}

function states() {
  if (!isWarm) return;
  const tiers = () => [interpreted, baseline, maglev, turbofan].map((each) => %GetOptimizationStatus(each));
  report(tiers());
  gc();
  report(tiers());
  %DeoptimizeFunction(turbofan);
  %DeoptimizeFunction(maglev);
  report(tiers());
}

function inlined_2(x) {
  states();
  return x + 1;
}

function inlined_1(x) {
  x += inlined_2(x);
  return x * 2;
}

function turbofan(x) {
  x |= 1;
  return inlined_1(x) + 1;
}

function inlinedByMaglev(x) {
  return turbofan.call(null, ...[x]) + 1;
}

function maglev(x) {
  x |= 2;
  return inlinedByMaglev(x) + 1;
}

// It has wide operands, more variables than a scope lists, and every way to end a line.
const names = Array.from({ length: 300 }, (_, i) => `v${i}`);
const baseline = vm.runInThisContext(`(next) => function baseline(x) { // 宽\r\n\r\u2028
  let ${names.map((name, i) => `${name} = x + ${i * 1000}`).join(",\n")};
  next(() => ${names.join(" + ")});
  return x;
}`, { filename: "/generated.js", lineOffset: 10 })(function between() { maglev(1); });

function interpreted() {
  baseline(1);
}

%NeverOptimizeFunction(states);
for (const each of [inlined_2, inlined_1, turbofan, inlinedByMaglev, maglev]) %PrepareFunctionForOptimization(each);
interpreted();
interpreted();
%OptimizeFunctionOnNextCall(turbofan);
if (hasMaglev) %OptimizeMaglevOnNextCall(maglev);
else %OptimizeFunctionOnNextCall(maglev);
%CompileBaseline(baseline);
interpreted();
isWarm = true;
interpreted();
