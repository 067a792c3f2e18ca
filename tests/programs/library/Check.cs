// Runs the C# example under Hot.cs's listener, and then prints the methods that the listener saw.
using System;
using System.Runtime.CompilerServices;

static class Check
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Last()
    {
    }

    static void NeverCalled()
    {
    }

    static void Main()
    {
        using var listener = new Listener();
        Program.Main();
        try {
            Console.WriteLine(CompiledCode.Of(((Action)NeverCalled).Method.MethodHandle.GetFunctionPointer()));
        } catch (InvalidOperationException refusal) {
            Console.WriteLine($"refused: {refusal.Message}");
        }
        Last();
        Listener.SawLast.Wait();
        Console.WriteLine(string.Join("\n", Listener.Methods.ToArray()));
    }
}
