// Spins in one function for as many milliseconds as its argument says.
function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

for (const end = Date.now() + Number(process.argv[2]); Date.now() < end;) {
  fibonacci(25);
}
