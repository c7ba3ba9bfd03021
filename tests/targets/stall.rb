# The Ruby twin of stall.c.  usage: ruby stall.rb SECONDS
STALL_NSEC = 3000

def watch_clock(seconds)
  start = last = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  lost = 0
  while last - start < seconds * 1e9
    now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
    lost += now - last if now - last > STALL_NSEC
    last = now
  end
  warn format("lost_percent=%.3f", 100.0 * lost / (last - start))
end

def descend(depth, seconds) = depth > 0 ? descend(depth - 1, seconds) : watch_clock(seconds)

descend(32, Float(ARGV[0]))
