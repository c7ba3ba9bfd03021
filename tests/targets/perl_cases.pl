# What is Perl's own.  usage: perl perl_cases.pl CASE
use strict;
use warnings;
use List::Util 'first';
use Sub::Util 'set_subname';

$| = 1;

sub work {
    my $sum = 0;
    $sum += $_ for 1 .. shift;
    return $sum;
}

sub pause { print "ready\n" and scalar readline STDIN }

# Each sub starts a loop of the interpreter in another way.
package Price { use overload '<=>' => sub { main::in_regex(); 0 } }
sub in_sort_block { my @sorted = sort { ($a <=> $b) + 0 } bless([], 'Price'), bless([], 'Price') }
sub in_regex { 'a' =~ /a(?{ in_first() })/ }
sub in_first { first { after_eval() } 1 }
sub after_eval { eval { 1 }; first { pause() } 1 }

sub branch {
    if (@_) {
        pause();    # the block's only statement
    }
    return;
}

sub hot_branch {
    my ($text, $count) = ('ab' x 5000, 0);
    while (1) {
        if ($text) {
            $count += $text =~ tr/a//;    # the hot line
        }
    }
}

sub in_thread {
    my ($name, $ready) = @_;
    set_subname($name, sub { $ready->up; sleep })->();
}

sub fork_in_thread {
    my $pid = fork;
    $pid ? waitpid $pid, 0 : print("$$\n") && sleep;
}

sub start_threads {
    require threads;
    require Thread::Semaphore;
    my $ready = Thread::Semaphore->new(0);
    threads->create(\&in_thread, $_, $ready) for 'first', 'second';
    $ready->down(2);
    threads->create(\&fork_in_thread)->join;
}

# Each name is only ever called by the caller of that name, and at the addresses of the others.
sub redefined {
    my ($side) = @_;
    my $code = eval qq{#line 1 "$side.pl"\n} . "sub made_$side { work(300) } \\&made_$side";
    $code->();
    undef &$code;
    delete $main::{"made_$side"};
}

sub renamed {
    my ($side) = @_;
    set_subname("named_$side", sub { work(300 + length $side) })->();
}

sub left  { redefined('left'),  renamed('left') }
sub right { redefined('right'), renamed('right') }

sub descend { no warnings 'recursion'; $_[0] ? descend($_[0] - 1) : pause() }

sub victim { pause() }

sub show_victim {
    require B;
    my $sub = B::svref_2object(\&victim);
    print join(' ', $$sub, ${ $sub->START }, ${ $sub->GV }), "\n";
    victim();
}

my %cases = (
    loops    => \&in_sort_block,
    branch   => sub { branch(1) },
    hot      => sub { print "ready\n"; hot_branch() },
    threads  => \&start_threads,
    replaced => sub { print "ready\n"; left(), right() while 1 },
    deep     => sub { descend(20_000) },
    victim   => \&show_victim,
    compiler => sub { my $code = 'my $x = 1;' x 500; print "ready\n"; eval "sub { $code }" while 1 },
    begin    => sub { require $ARGV[1] },
);
$cases{ $ARGV[0] }->();
