// Pool   runs three threads whose names differ only after the 15 bytes that the kernel keeps. Each
//        prints its id and its name. It then prints "idle", and works again for each byte of input.
using System;
using System.IO;
using System.Runtime.InteropServices;
using System.Threading;

class Pool
{
    static int result;

    // In microseconds, for the whole process.
    [DllImport("libc")]
    static extern long clock();

    static void Work(Barrier barrier)
    {
        string id = Path.GetFileName(new FileInfo("/proc/thread-self").LinkTarget);
        Console.WriteLine($"{id} {Thread.CurrentThread.Name}");
        for (;;) {
            barrier.SignalAndWait();
            for (int round = 0; round < 40; round++) {
                for (long end = clock() + 3000; clock() < end;)
                    result += new int[1000].Length;
            }
            barrier.SignalAndWait();
        }
    }

    static void Main()
    {
        Console.OutputEncoding = new System.Text.UTF8Encoding(false);
        var barrier = new Barrier(4);
        foreach (string end in new[] { "1", "2", "größe" })
            new Thread(() => Work(barrier)) { Name = "order-processor-" + end, IsBackground = true }
                .Start();
        using var input = Console.OpenStandardInput();
        do {
            barrier.SignalAndWait();
            GC.Collect();
            barrier.SignalAndWait();
            Console.WriteLine("idle");
        } while (input.ReadByte() >= 0);
    }
}
