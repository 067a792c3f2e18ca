// Shop MILLISECONDS   works for that much CPU time
// Shop idle           prints "idle", and works and does so again for each byte of input
// Shop warm           the same, but first works until its methods are optimised
// The tests find the lines that matter by the comments at their ends.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading.Tasks;

class Order
{
    public long Id;
}

static class Shop
{
    static readonly List<Order> orders = Enumerable.Range(1, 300).Select(id => new Order { Id = id }).ToList();
    static long sink;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    static long Round(long price)
    {
        for (long step = 1; step < 2000; step++) // Round
            price = price * 7919 % (step | 1) + step; // Round
        return price;
    }

    static class Rates<TItem, TRate>
    {
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        public static long Tax(long price, List<TItem> items, TRate[] rates) => Round(price) + 1; // Tax
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Total()
    {
        sink++;
        sink = Rates<Order, byte>.Tax(sink, orders, null); // Total
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Discounted()
    {
        sink += orders.All(o =>
            o.Id * 7919 % (o.Id | 1) % (o.Id | 5) % (o.Id | 9) % (o.Id | 17) >= 0) // lambda
            ? 1 : 0;
    }

    static IEnumerable<long> Prices<T>(T ignored)
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        long Next(long price) => Round(price);

        yield return Next(sink);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Spin(long rounds)
    {
        while (rounds-- > 0)
            sink = sink * 7919 % (rounds | 1); // Spin
    }

    // When it ends, it runs the rest of PriceAsync on top of its own frames.
    static async Task FetchAsync() => await Task.Delay(1);

    static async Task PriceAsync()
    {
        await FetchAsync();
        Spin(300_000); // PriceAsync
    }

    // In microseconds.
    [DllImport("libc")]
    static extern long clock();

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization)]
    static void Work(long milliseconds)
    {
        for (long end = clock() + 1000 * milliseconds; clock() < end;) {
            for (int i = 0; i < 300; i++) {
                Total();
                Discounted();
                sink += Prices(1).First();
            }
            PriceAsync().Wait();
        }
    }

    static void Main(string[] arguments)
    {
        if (long.TryParse(arguments[0], out long milliseconds)) {
            Work(milliseconds);
            return;
        }
        using var input = Console.OpenStandardInput();
        Work(arguments[0] == "warm" ? 1000 : 0);
        for (Console.WriteLine("idle"); input.ReadByte() >= 0; Console.WriteLine("idle"))
            Work(arguments[0] == "warm" ? 700 : 1500);
    }
}
