# Busy in outer, middle and inner. It is ready once they have run often enough to be compiled.
def inner(x)
  i = 0
  while i < 20_000
    x = (x * 31 + i) & 0xffffff
    i += 1
  end
  x
end

def middle(x) = inner(x) + 1
def outer(x) = middle(x) + 1

200.times { outer(1) }
puts "ready"
$stdout.flush
outer(1) while true
