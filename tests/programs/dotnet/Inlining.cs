// Inlining MILLISECONDS   works for that much CPU time
// In most of these methods, the caller's statement goes on after an inlined method has returned.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using static System.Runtime.CompilerServices.MethodImplOptions;

static class Inlining
{
    static readonly List<long> list = new() { 1000, 1000 };
    static readonly Dictionary<int, long> map = new() { { 1, 2000 } };
    static readonly long[] array = new long[8];
    static long sink, count;

    [MethodImpl(NoInlining)]
    static long Spin(long rounds)
    {
        long sum = rounds;
        while (rounds-- > 0)
            sum = sum * 7919 % (rounds | 1) + rounds;
        return sum;
    }

    [MethodImpl(NoInlining)]
    static void Dict() => sink += Spin(map[1]);

    [MethodImpl(NoInlining)]
    static void Indexer() => sink += Spin(2 * list[0]);

    [MethodImpl(NoInlining)]
    static void Each()
    {
        foreach (long rounds in list)
            sink += Spin(rounds);
    }

    [MethodImpl(NoInlining)]
    static void Sliced(Span<long> span) => sink += Spin(span.Slice(1).Length + 1993);

    [MethodImpl(AggressiveInlining)]
    static long Wrapper()
    {
        count++;
        return Spin(2000);
    }

    [MethodImpl(NoInlining)]
    static void Wrapped() => sink += Wrapper();

    [MethodImpl(AggressiveInlining)]
    static long Tick(long sum)
    {
        count++;
        return sum + 3;
    }

    [MethodImpl(NoInlining)]
    static void Divide()
    {
        for (long i = 1; i < 600; i++)
            sink = Tick(sink) * 7919 % (i | 1) % (i | 5) % (i | 9) % (i | 17);
    }

    [MethodImpl(AggressiveInlining)]
    static long Hash(long x) => x * 7919 % (x | 1) % (x | 5) % (x | 9) % (x | 17);

    [MethodImpl(NoInlining)]
    static void Hashed()
    {
        for (long i = 1; i < 600; i++)
            sink += Hash(i + sink);
    }

    [MethodImpl(NoInlining)]
    static void Delegated(Func<long, long> scale)
    {
        long sum = 1;
        for (long i = 1; i < 600; i++)
            sum += scale(i + sum) % (i | 1) % (i | 5) % (i | 9); // Delegated
        sink += sum;
    }

    // In microseconds.
    [DllImport("libc")]
    static extern long clock();

    static void Main(string[] arguments)
    {
        for (long end = clock() + 1000 * long.Parse(arguments[0]); clock() < end;) {
            Dict();
            Indexer();
            Each();
            Sliced(array);
            Wrapped();
            Divide();
            Hashed();
            Delegated(x => x * 7);
        }
    }
}
