// Hot MILLISECONDS   spends that much CPU time in hot()
// Hot idle           works for a moment, prints "idle", and does so again for each byte of input
// Hot library        spends its time in precompiled code and in the stubs of interface calls
// Hot listen         works, then prints the methods that an EventListener in this process saw
using System;
using System.Collections.Concurrent;
using System.Diagnostics.Tracing;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

class Listener : EventListener
{
    public static readonly ConcurrentQueue<string> Methods = new();
    public static readonly ManualResetEventSlim SawLast = new();

    protected override void OnEventSourceCreated(EventSource source)
    {
        if (source.Name == "Microsoft-Windows-DotNETRuntime")
            EnableEvents(source, EventLevel.Verbose, (EventKeywords)0x10);
    }

    protected override void OnEventWritten(EventWrittenEventArgs written)
    {
        if (written.EventId != 143)
            return;
        object Field(string name) => written.Payload[written.PayloadNames.IndexOf(name)];
        Methods.Enqueue($"{Field("MethodStartAddress")} {Field("MethodSize")} {Field("MethodFlags")} " +
                        $"{Field("MethodNamespace")}.{Field("MethodName")}");
        if ((string)Field("MethodName") == "Last")
            SawLast.Set();
    }
}

class Hot
{
    static int result;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int hot(int count)
    {
        int sum = 0;
        for (int i = 0; i < count; i++)
            sum = sum * 31 + i;
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Last()
    {
    }

    // In microseconds. The runtime's own way to the CPU time opens files.
    [DllImport("libc")]
    static extern long clock();

    static void Work(long milliseconds)
    {
        for (long end = clock() + 1000 * milliseconds; clock() < end;)
            result += hot(100_000);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunDynamicMethod(string name)
    {
        var method = new DynamicMethod(name, typeof(int), Type.EmptyTypes);
        method.GetILGenerator().Emit(OpCodes.Ldc_I4_1);
        method.GetILGenerator().Emit(OpCodes.Ret);
        result += method.CreateDelegate<Func<int>>()();
    }

    static void Listen()
    {
        using var listener = new Listener();
        RunDynamicMethod("Collected");
        for (int i = 0; i < 4; i++) {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
        Work(600);
        Last();
        Listener.SawLast.Wait();
        Console.WriteLine(string.Join("\n", Listener.Methods.ToArray()));
    }

    static void UseLibrary()
    {
        IComparable[] values = { 1, 2L, 3.0, "four", TimeSpan.Zero };
        for (int i = 0; i < 80_000_000; i++)
            result += values[i % values.Length].CompareTo(null);
    }

    static void Main(string[] arguments)
    {
        if (arguments[0] == "listen") {
            Listen();
        } else if (arguments[0] == "library") {
            UseLibrary();
        } else if (arguments[0] == "idle") {
            using var input = Console.OpenStandardInput();
            do {
                Work(500);
                Console.WriteLine("idle");
            } while (input.ReadByte() >= 0);
        } else {
            Work(long.Parse(arguments[0]));
        }
    }
}
