# The Perl twin of stall.c.  usage: perl stall.pl SECONDS
use strict;
use warnings;
use Time::HiRes qw(clock_gettime CLOCK_MONOTONIC);

use constant STALL_SECONDS => 3e-6;

sub watch_clock {
    my ($seconds) = @_;
    my $clock = CLOCK_MONOTONIC;
    my $start = my $last = clock_gettime($clock);
    my $lost = 0;
    while ($last - $start < $seconds) {
        my $now = clock_gettime($clock);
        $lost += $now - $last if $now - $last > STALL_SECONDS;
        $last = $now;
    }
    printf STDERR "lost_percent=%.3f\n", 100 * $lost / ($last - $start);
}

sub descend {
    my ($depth, $seconds) = @_;
    $depth > 0 ? descend($depth - 1, $seconds) : watch_clock($seconds);
}

descend(32, $ARGV[0]);
