%% Spends as many milliseconds in hot/2 as the argument says.
-module(hot).
-export([main/1]).

hot(0, Sum) -> Sum;
hot(Count, Sum) -> hot(Count - 1, (Sum * 31 + Count) band 16#ffffff).

work(End) ->
    hot(1000000, 0),
    erlang:monotonic_time(millisecond) >= End orelse work(End).

main([Milliseconds]) ->
    work(erlang:monotonic_time(millisecond) + list_to_integer(Milliseconds)),
    io:format("done~n"),
    halt().
