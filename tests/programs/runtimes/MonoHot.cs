// Spends as many milliseconds of CPU time in hot() as the argument says.
class Hot
{
    static int hot(int count)
    {
        int sum = 0;
        for (int i = 0; i < count; i++)
            sum = sum * 31 + i;
        return sum;
    }

    // In microseconds.
    [System.Runtime.InteropServices.DllImport("libc")]
    static extern long clock();

    static void Main(string[] arguments)
    {
        for (long end = clock() + 1000 * long.Parse(arguments[0]); clock() < end;)
            hot(1000000);
        System.Console.WriteLine("done");
    }
}
