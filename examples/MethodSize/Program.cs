// Asks libjitlens where one of this program's own methods lies: once after its first call, and again
// after it has become hot. Run it with: dotnet run -c Release
using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

/// <summary>The machine code that a call through a function pointer runs.</summary>
record CompiledCode(ulong Start, nuint Size, string Tier, string Function, string Disassembly)
{
    const string Library = "libjitlens.so.0";

    [DllImport(Library)] static extern int jitlens_open(int pid, out IntPtr process);
    [DllImport(Library)] static extern void jitlens_close(IntPtr process);
    [DllImport(Library)] static extern int jitlens_refresh(IntPtr process);
    [DllImport(Library)] static extern IntPtr jitlens_message(IntPtr process);
    [DllImport(Library)] static extern int jitlens_find_callee(IntPtr process, ulong pointer, out IntPtr body);
    [DllImport(Library)] static extern ulong jitlens_body_start(IntPtr body);
    [DllImport(Library)] static extern nuint jitlens_body_size(IntPtr body);
    [DllImport(Library)] static extern IntPtr jitlens_body_tier(IntPtr body);
    [DllImport(Library)] static extern IntPtr jitlens_body_function(IntPtr body);
    [DllImport(Library)] static extern int jitlens_disassemble(IntPtr process, IntPtr body, int syntax, out IntPtr text);

    // The strings belong to the library, so they come as pointers: the marshaller would free a string.
    static string Text(IntPtr text) => Marshal.PtrToStringUTF8(text);

    public static CompiledCode Of(IntPtr pointer)
    {
        const int thisProcess = 0, intelSyntax = 1, notFound = 5;
        int status = jitlens_open(thisProcess, out IntPtr process);
        try
        {
            IntPtr body = 0;
            if (status == 0)
                status = jitlens_find_callee(process, (ulong)pointer, out body);
            // The runtime may have moved the method to its next tier since the open.
            if (status == notFound && (status = jitlens_refresh(process)) == 0)
                status = jitlens_find_callee(process, (ulong)pointer, out body);
            if (status != 0 || jitlens_disassemble(process, body, intelSyntax, out IntPtr text) != 0)
                throw new InvalidOperationException(Text(jitlens_message(process)));
            return new CompiledCode(jitlens_body_start(body), jitlens_body_size(body),
                Text(jitlens_body_tier(body)), Text(jitlens_body_function(body)), Text(text));
        }
        finally
        {
            jitlens_close(process);
        }
    }
}

static class Program
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Mix(int a, int b) => (a * 31) ^ (b >> 3);

    static void Show()
    {
        IntPtr pointer = typeof(Program).GetMethod(nameof(Mix)).MethodHandle.GetFunctionPointer();
        CompiledCode code = CompiledCode.Of(pointer);
        Console.WriteLine($"{code.Function}: pointer 0x{pointer:x}, start 0x{code.Start:x}, " +
                          $"{code.Size} bytes, {code.Tier}");
        Console.WriteLine(code.Disassembly);
    }

    public static void Main()
    {
        Mix(1, 2);
        Show();
        for (var watch = Stopwatch.StartNew(); watch.ElapsedMilliseconds < 1000;)
            Mix(3, 4);
        Show();
    }
}
