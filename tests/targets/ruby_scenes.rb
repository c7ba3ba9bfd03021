# What only Ruby does. Each scene prints "ready", and some then JSON.
$stdout.sync = true
Warning[:experimental] = false

def work(steps)
  steps -= 1 while steps > 0
end

def spin = loop { work(1000) }

def start(name, &block) = Thread.new { Thread.current.name = name; block.call }

def in_fiber = sleep
def in_queue = Thread::Queue.new.pop
def in_read(reader) = reader.read
def in_reused_thread = sleep

def threads
  reader, @writer = IO.pipe
  all = [start("a name that is longer than the kernel's") { in_queue },
         start("fiber") { Fiber.new { in_fiber }.resume },
         start("reader") { in_read(reader) },
         start("enumerator") { Enumerator.new { [1].each { sleep } }.next }]
  Thread.pass until all.all?(&:stop?)
  puts "ready"
  $stdin.gets
  start("brief") { work(2_000_000) }.join
  start("reused") { in_reused_thread }
  sleep
end

def in_child = (puts "ready #{Process.pid}"; $stdin.gets)

def forked
  start("left behind") { sleep }
  start("forker") { Process.wait(fork { in_child }) }.join
end

def first_spinner = spin
def second_spinner = spin

def contend
  all = [start("first") { first_spinner }, start("second") { second_spinner },
         start("sleeper") { sleep }]
  all.each { |thread| thread.priority = -3 }
  Thread.pass until all.all?(&:name)
  puts "ready"
  sleep
end

def ractors
  Ractor.new { Ractor.receive }
  Ractor.new do
    Thread.new { first_spinner }.priority = -3
    Thread.current.priority = -3
    second_spinner
  end
  puts "ready"
  sleep
end

def allocate = loop { Array.new(1000) { +"garbage" } }

def collect
  start("sleeper") { sleep }
  puts "ready"
  allocate
end

# Each round's class, method, file and line have the same number, and its caller that of its kind.
def even(worker, name) = worker.send(name)
def odd(worker, name) = worker.send(name)

def replace
  puts "ready"
  1.step do |round|
    name = "Round#{round}"
    eval("class #{name}\ndef run_#{round}\nwork(40_000)\nend\nend", TOPLEVEL_BINDING,
         "round_#{round}.rb", round)
    send(round.even? ? :even : :odd, Object.const_get(name).new, "run_#{round}")
    Object.send(:remove_const, name)
    round % 16 == 0 ? GC.compact : GC.start(full_mark: false)
  end
end

def compile
  puts "ready"
  1.step do |round|
    worker = Object.new
    worker.instance_eval("def fresh(value)\n#{"value = value.succ\n" * 10}end")
    worker.fresh(round)
    [1].each { work(500_000) }
  end
end

def descend(depth) = depth > 0 ? descend(depth - 1) : (puts "ready"; $stdin.gets)

def deep = descend(Integer(ARGV[1]))

send(ARGV[0])
