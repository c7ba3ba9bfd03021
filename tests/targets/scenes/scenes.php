<?php
// The scenes of tests/e2e/runtimes.py.  usage: php scenes.php SCENE

namespace Scenes;

// In sprof's words. PHP gives each call the place that it was made from, and sprof its own.
function backtrace(): array
{
    $calls = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS);
    $frames = [];
    foreach ($calls as $depth => $call) {
        $caller = $calls[$depth + 1] ?? ["function" => "eval"];
        $name = in_array($caller["function"], ["eval", "require"]) ? "<main>" : $caller["function"];
        if (isset($caller["class"]) && !str_starts_with($name, "{closure:")) {
            $name = strtok($caller["class"], "\0") . "::" . str_replace("Scenes\\", "", $name);
        }
        $frames[] = [$name, $call["file"] ?? "<built-in>", $call["line"] ?? 0];
    }
    return $frames;
}

function wait(): string
{
    echo "ready ", json_encode(backtrace()), "\n"; return fgets(STDIN);
}

trait Greets
{
    public function grüße(int $depth): string
    {
        return $depth ? $this->grüße($depth - 1) : eval("return \\Scenes\\wait();");
    }
}

class Host
{
    use Greets;

    public function __call(string $name, array $arguments): string
    {
        return array_map(function (int $depth): string {
            return $this->grüße($depth);
        }, $arguments)[0];
    }

    public static function receive(): string
    {
        $guest = new class {
            public function __toString(): string
            {
                return (new Host())->missing(2);
            }
        };
        return \implode(" ", [$guest, "!"]);
    }
}

function produce(int $depth): \Generator
{
    return $depth ? yield from produce($depth - 1) : yield Host::receive();
}

function work(int $steps): int
{
    for ($sum = $step = 0; $step < $steps; $step++) {
        $sum += $step % 7;
    }
    return $sum;
}

function sixty(): int { return work(60000) + 1; }
function thirty(): int { return work(30000) + 1; }
function ten(): int { return work(10000) + 1; }

function left_1(): int { return left_2() + 1; }
function left_2(): int { return left_3() + 1; }
function left_3(): int { return work(400) + 1; }
function right_1(): int { return right_2() + 1; }
function right_2(): int { return right_3() + 1; }
function right_3(): int { return work(400) + 1; }

function grow(array &$kept): void
{
    $kept[] = str_repeat("x", 1 << 20);
}

if ($argv[1] == "backtrace") {
    (function () {
        foreach (produce(2) as $line) {
            exit;
        }
    })();
}
echo "ready\n";
while ($argv[1] == "split") {
    sixty() + thirty() + ten();
}
while ($argv[1] == "chains") {
    left_1() + right_1();
}
ini_set("memory_limit", "-1");
fgets(STDIN);
for ($kept = []; count($kept) < 64; work(200000)) {
    grow($kept);
}
echo "done\n";
fgets(STDIN);
