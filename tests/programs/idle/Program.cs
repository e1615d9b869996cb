using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Idle;

/// <summary>idle [THREADS]: threads that sleep a few calls deep.</summary>
static class Program
{
    const int SetDumpable = 4;

    [DllImport("libc")]
    static extern int prctl(int option, nint value);

    static void Main(string[] args)
    {
        int count = args.Length > 0 ? int.Parse(args[0]) : 1;
        using var asleep = new CountdownEvent(count);
        for (int i = 0; i < count; i++)
            new Thread(() => Descend(5, asleep)) { Name = $"sleeper {i}", IsBackground = true }.Start();
        asleep.Wait();
        Console.WriteLine("READY");
        Park.Serve(request => request switch
        {
            "forbid tracing" => prctl(SetDumpable, 0).ToString(),
            _ => request,
        });
    }

    [MethodImpl(Park.NoInlining)]
    static int Descend(int depth, CountdownEvent asleep)
    {
        if (depth > 0)
            return Descend(depth - 1, asleep) + 1;
        asleep.Signal();
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }
}
