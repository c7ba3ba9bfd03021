# The scenes that tests/e2e/runtimes.py describes.
$stdout.sync = true

# Before 3.4 a backtrace has no classes, and it shows a handler apart from its method.
OWNERS = {
  "wait" => "Shop::Till#", "größe" => "Shop::Till#", "recover" => "Shop::Till#",
  "matching" => "Shop::Till#", "long" => "Shop::Till#", "<<" => "Shop::Till#",
  "descend" => "Shop::Counting#", "open" => "Shop::Till.", "enter" => "Shop.",
  "sort_by" => "Enumerable#", "each_entry" => "Enumerable#", "each_pair" => "Struct#",
  "each" => "Range#", "eval" => "Kernel#", "instance_exec" => "BasicObject#",
  "backtrace" => "Object#", "pair" => "Shop::Pair#"
}
IN_C = %w[sort_by each_pair each eval instance_exec]

def describe(locations)
  outside = locations.each_cons(2).filter_map do |inner, outer|
    outer if inner.label.start_with?("rescue in ")
  end
  (locations - outside).map do |place|
    label = place.label.delete_prefix("rescue in ")
    label = label.sub(/[^ ]+$/) { |name| "#{OWNERS[name]}#{name}" } if RUBY_VERSION < "3.4"
    next [label, "<built-in>", 0] if IN_C.include?(place.base_label)
    [label, place.absolute_path || place.path, place.lineno]
  end
end

def json(frames)
  escaped = frames.map do |label, path, line|
    %(["#{label.gsub(/[^ -~]/) { |letter| format("\\u%04x", letter.ord) }}", "#{path}", #{line}])
  end
  "[#{escaped.join(", ")}]"
end

module Shop
  module Counting
    def descend(depth, &block) = depth > 0 ? descend(depth - 1, &block) : block.call
  end

  Pair = Struct.new(:only) do
    def pair = each_pair { yield }
  end

  class Till
    include Counting

    def self.open = new << 1

    def <<(_) = descend(3) { Pair.new.pair { recover } }

    def recover
      raise "on purpose"
    rescue RuntimeError
      (1..1).sort_by { matching }
    end

    def matching
      "till" =~ /l+/
      Object.new.instance_exec(self) { |till| till.made }
    end

    define_method(:made) { long }

    # The line table has another form for what lies far into a method.
    class_eval "def long\n#{"@count = [@count, 1].size\n" * 300}größe\nend", "long.rb", 1

    def größe = eval("\nwait", binding, "evaluated.rb", 10)

    def wait = (puts "ready #{json(describe(caller_locations(0)))}"; $stdin.gets)
  end

  def self.enter = Till.open
end

def backtrace
  nameless = Class.new { def call = Shop.enter }
  -> { nameless.new.call }.call
end

def work(steps)
  sum = 0
  sum += steps & 3 while (steps -= 1) > 0
  sum
end

def sixty = work(6000)
def thirty = work(3000)
def ten = work(1000)

def split
  puts "ready"
  loop { sixty; thirty; ten }
end

def left_3 = work(150)
def left_2 = left_3
def left_1 = left_2
def right_3 = work(150)
def right_2 = right_3
def right_1 = right_2

def chains
  puts "ready"
  loop { left_1; right_1 }
end

def grow(kept) = kept << "x" * (1 << 20)

def growth
  puts "ready"
  $stdin.gets
  kept = []
  64.times { grow(kept); work(100_000) }
  puts "done"
  $stdin.gets
end

send(ARGV[0] == "grow" ? :growth : ARGV[0])
