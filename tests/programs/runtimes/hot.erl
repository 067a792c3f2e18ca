%% Spends as many milliseconds of CPU time in hot/2 as the argument says.
-module(hot).
-export([main/1]).

hot(0, Sum) -> Sum;
hot(Count, Sum) -> hot(Count - 1, (Sum * 31 + Count) band 16#ffffff).

cpu_time() -> element(1, statistics(runtime)).

work(End) ->
    hot(1000000, 0),
    cpu_time() >= End orelse work(End).

main([Milliseconds]) ->
    work(cpu_time() + list_to_integer(Milliseconds)),
    io:format("done~n"),
    halt().
