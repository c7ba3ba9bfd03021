// Drives one headless Chromium for browser.py. Each line of input is [method, ...arguments] for
// the open Playwright page, such as ["mouse.click", 10, 20]; each line of output is the answer.

const readline = require("node:readline");
const { chromium } = require("playwright-core");

const FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run",
  "--disable-background-networking", "--disable-component-update", "--disable-sync"];

async function main(executablePath) {
  const chromiumSandbox = process.getuid() !== 0;
  const browser = await chromium.launch({ executablePath, args: FLAGS, chromiumSandbox });
  const page = await browser.newPage({ hasTouch: true });

  // Errors, console messages and requests are reported with the next answer.
  const faults = [];
  const traffic = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => traffic.push(`console: ${message.text()}`));
  page.on("request", (request) =>
    request.isNavigationRequest() || traffic.push(`request: ${request.url()}`));

  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [method, ...args] = JSON.parse(line);
    const [name, part] = method.split(".").reverse();
    const result = await Promise.resolve().then(() => (part ? page[part] : page)[name](...args))
      .catch((error) => void faults.push(error.message));
    const value = method === "evaluate" ? result : null;
    console.log(JSON.stringify(
      { value: value ?? null, faults: faults.splice(0), traffic: traffic.splice(0) }));
  }
  await browser.close();
}

main(process.argv[2]);
