# Busy in outer, middle and inner.
@noinline function inner(x::Int)
    for i in 1:2000
        x = x * 31 + (x >> 7) + i
    end
    x
end
@noinline middle(x::Int) = inner(x) + 1
@noinline outer(x::Int) = middle(x) + 1

function spin(sink::Ref{Int})
    println("ready")
    flush(stdout)
    while true
        sink[] = outer(sink[])
    end
end
spin(Ref(1))
