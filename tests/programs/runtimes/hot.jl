# With an argument, it waits for a line before each run.
@inline mix(total, i) = total * 1234567 + i ÷ (total | 1)

@noinline function hot(count)
    total = 0
    for i in 1:count
        total = mix(total, i)
    end
    total
end

@noinline outer(count) = hot(count) + 1

function work()
    finish, total = ccall(:clock, Clong, ()) + 400_000, 0
    while ccall(:clock, Clong, ()) < finish
        total += outer(100_000 + total % 2)
    end
    total
end

work()
while !isempty(ARGS) && (println("idle"); flush(stdout); !eof(stdin))
    readline()
    work()
end
