# The scenes of tests/e2e/runtimes.py. It loads no module, so that any build of Perl can run it.
# The hints are those of `use utf8`.
BEGIN { $^H |= 0x00800000 }
$| = 1;

# In sprof's words: an eval block is no frame, and the eval of a string is top-level code.
sub backtrace {
    my (@frames, $place);
    for (my $level = 0; my @call = caller $level; $level++) {
        my ($path, $line, $function, $text) = @call[1, 2, 3, 6];
        next if $function eq '(eval)' && !defined $text;
        push @frames, [$function eq '(eval)' ? '<main>' : $function, @$place] if $place;
        $place = [$path =~ s/^\(eval \d+\)$/<eval>/r, $line];
    }
    my $json = join ', ', map { qq(["$_->[0]", "$_->[1]", $_->[2]]) } @frames, ['<main>', @$place];
    return $json =~ s/([^\0-\x7f])/sprintf '\u%04x', ord $1/ger;
}

sub leaf { print 'ready [', backtrace(), "]\n" and scalar <STDIN> }

package Shop::Cart {
    sub new { bless {}, shift }
    sub total { main::leaf() }
    sub TIESCALAR { bless {}, shift }
    sub FETCH { Shop::Cart->new->total }
}

sub größe {
    tie my $total, 'Shop::Cart';
    return "$total";
}

sub 合計 { größe() }

sub by_total { 合計(); 0 }

sub descend {
    my ($depth) = @_;
    return descend($depth - 1) if $depth;
    my sub lexical { my @sorted = sort by_total 1, 2 }
    my $closure = sub {
        for my $once (1) {
            eval {
                lexical($depth);
                1;
            } or die $@;
        }
    };
    eval '$closure->(); 1' or die $@;
}

sub work {
    my $sum = 0;
    $sum += $_ for 1 .. shift;
    return $sum;
}

sub sixty  { work(6000) }
sub thirty { work(3000) }
sub ten    { work(1000) }

sub left_3  { work(100) }
sub left_2  { left_3() }
sub left_1  { left_2() }
sub right_3 { work(100) }
sub right_2 { right_3() }
sub right_1 { right_2() }

my @kept;

sub grow { $kept[@kept] = 'x'; $kept[-1] x= 1 << 20 }

my %scenes = (
    split  => sub { sixty(), thirty(), ten() while 1 },
    chains => sub { left_1(), right_1() while 1 },
    grow   => sub {
        <STDIN>;
        grow(), work(50_000) for 1 .. 64;
        print "done\n";
        <STDIN>;
    },
);
descend(3), exit if $ARGV[0] eq 'backtrace';
print "ready\n";
$scenes{$ARGV[0]}->();
