<?php
// The PHP twin of stall.c.  usage: php stall.php SECONDS

const STALL_NSEC = 1500;

function watch_clock(float $seconds): void
{
    $start = $last = hrtime(true);
    for ($lost = 0; $last - $start < $seconds * 1e9; $last = $now) {
        $now = hrtime(true);
        if ($now - $last > STALL_NSEC) {
            $lost += $now - $last;
        }
    }
    fprintf(STDERR, "lost_percent=%.3f\n", 100 * $lost / ($last - $start));
}

function descend(int $depth, float $seconds): void
{
    $depth > 0 ? descend($depth - 1, $seconds) : watch_clock($seconds);
}

descend(32, (float) $argv[1]);
