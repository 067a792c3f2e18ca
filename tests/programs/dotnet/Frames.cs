// Frames ROUNDS. Main calls Loop, which calls Step, and that spends its time where there is no frame
// pointer: in small precompiled methods and in the stubs of interface calls. Loop is replaced while it
// runs, and its optimised code takes its frame over.
using System;
using System.Runtime.CompilerServices;

static class Frames
{
    static readonly IComparable[] values = { 1, 2L, 3.0, "four", TimeSpan.Zero };
    static int sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Step(int round)
    {
        sink += values[round % values.Length].CompareTo(null);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Loop(int rounds)
    {
        for (int i = 0; i < rounds; i++)
            Step(i);
    }

    static void Main(string[] arguments)
    {
        Loop(int.Parse(arguments[0]));
    }
}
