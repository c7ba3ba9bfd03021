<?php
// What is PHP's own.  usage: php php_cases.php CASE
// Tests find a line by the comment at its end.

function nothing(): void
{
}

// The opline that this saves stays at the calls, which take no time. A hash look-up is a helper's.
function lines(array $table, int $steps): void
{
    for (;;) {
        nothing(); // call
        for ($i = 3 * $steps, $key = 0; $i > 0; $i--) $key = $table[$key]; // long
        nothing(); // call
        for ($i = $steps, $key = 0; $i > 0; $i--) $key = $table[$key]; // short
    }
}

// Each loop is new to the JIT, and soon hot.
function compile_loops(): void
{
    $loop = 'for ($i = 0; $i < 200; $i++) $sum += $i % 7 + ($sum & $i);';
    for ($count = 0; ; $count++) {
        $path = "$GLOBALS[folder]/loops.php";
        file_put_contents($path, "<?php return function (\$sum) {" . str_repeat($loop, 20) . "};");
        opcache_invalidate($path, true);
        (require $path)($count);
    }
}

class Node
{
    public $next;
}

function make_garbage(): void
{
    for ($i = 0; $i < 20000; $i++) {
        $node = new Node(); $node->next = $node; // garbage
    }
}

function compile(string $code): void
{
    eval($code); // eval
}

class Guard
{
    public function __destruct()
    {
        echo "ready\n", fgets(STDIN); // wait
    }
}

function fail(Guard $guard): void
{
    throw new Exception();
}

function unwind(): void
{
    fail(new Guard()); // fail
}

function in_fiber(): void
{
    Fiber::suspend();
    unwind(); // unwind
}

// The allocator needs the interpreter's registers for itself.
function hoard(): void
{
    for ($kept = [], $i = 0; $i < 400000; $i++) {
        nothing(); // call
        $kept[] = "item number $i"; // hoard
    }
    echo "done\n";
    fgets(STDIN);
}

function flood(): void
{
    echo "ready\n";
    for (;;) {
        echo str_repeat("x", 1 << 16); // echo
    }
}

[, $case, $folder] = $argv + [2 => null];
if ($case == "fiber") {
    ini_set("zend.exception_ignore_args", "1"); // Or the exception would keep the guard alive.
    $fiber = new Fiber("in_fiber");
    $fiber->start();
    $fiber->resume(); // resume
} elseif ($case == "flood") {
    flood();
}
echo "ready\n";
if ($case == "lines") {
    array_map("lines", [[1000003 => 0, 0 => 1000003]], [20000]); // map
} elseif ($case == "hoard") {
    fgets(STDIN);
    hoard();
} elseif ($case == "loops") {
    compile_loops();
}
for ($code = "if (false) {" . str_repeat('$a = [$b . $c];', 2000) . "}"; ; compile($code)) {
    make_garbage();
}
