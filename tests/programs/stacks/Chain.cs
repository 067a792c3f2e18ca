// Main, Outer, Middle and Leaf call each other in turn.
using System.Runtime.CompilerServices;

static class Chain
{
    static int sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Leaf(int seed)
    {
        for (int i = 0; i < 300; i++)
            seed = seed / (i | 1) * 31 + i;
        return seed;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Middle()
    {
        for (int i = 0; i < 1000; i++)
            sink += Leaf(i);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Outer(int rounds)
    {
        for (int i = 0; i < rounds; i++)
            Middle();
    }

    static int Main(string[] arguments)
    {
        Outer(int.Parse(arguments[0]));
        return 0;
    }
}
