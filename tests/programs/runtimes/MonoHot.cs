// Spends as many milliseconds in hot() as the argument says.
class Hot
{
    static int hot(int count)
    {
        int sum = 0;
        for (int i = 0; i < count; i++)
            sum = sum * 31 + i;
        return sum;
    }

    static void Main(string[] arguments)
    {
        var watch = System.Diagnostics.Stopwatch.StartNew();
        while (watch.ElapsedMilliseconds < long.Parse(arguments[0]))
            hot(1000000);
        System.Console.WriteLine("done");
    }
}
