using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.Json;
using System.Threading;

/// <summary>Parks threads at known places, and tells the harness what the runtime says of them.</summary>
public static class Park
{
    public const MethodImplOptions NoInlining = MethodImplOptions.NoInlining;
    public const MethodImplOptions Optimized = NoInlining | MethodImplOptions.AggressiveOptimization;

    static readonly List<object> threads = new();
    static readonly SemaphoreSlim arrivals = new(0);
    static int expected;
    // Shows a core from the kernel or gcore which build ran.
    static Guid build;

    [DllImport("libc")]
    public static extern int gettid();

    /// <summary>Starts a thread that must reach Here or Record before the program is ready.</summary>
    public static void Start(string name, ThreadStart body)
    {
        Expect(1);
        new Thread(body) { Name = name, IsBackground = true }.Start();
    }

    /// <summary>Makes Ready wait for threads that were started some other way.</summary>
    public static void Expect(int count) => Interlocked.Add(ref expected, count);

    /// <summary>Records the caller's stack and never returns.</summary>
    [MethodImpl(NoInlining)]
    public static int Here()
    {
        Arrive(new StackTrace(1, true));
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }

    /// <summary>Records the stack of a caller that goes on to block by itself, on the same line.</summary>
    [MethodImpl(NoInlining)]
    public static int Record()
    {
        Arrive(new StackTrace(1, true));
        return 0;
    }

    static void Arrive(StackTrace trace)
    {
        var frames = trace.GetFrames().Select(frame => new
        {
            name = frame.GetMethod()?.Name,
            file = frame.GetFileName(),
            line = frame.GetFileLineNumber(),
        }).ToArray();
        Thread self = Thread.CurrentThread;
        lock (threads)
            threads.Add(new { name = self.Name, tid = gettid(), managed_id = self.ManagedThreadId, frames });
        arrivals.Release();
    }

    /// <summary>Waits for the threads, then prints the line that the harness waits for.</summary>
    public static void Ready(object facts = null)
    {
        build = typeof(Park).Module.ModuleVersionId;
        for (; expected > 0; Interlocked.Decrement(ref expected))
            arrivals.Wait();
        lock (threads)
            Console.WriteLine("READY " + JsonSerializer.Serialize(new { threads, facts }));
    }

    /// <summary>Answers each line of standard input with one line, until the input ends.</summary>
    public static void Serve(Func<string, string> answer = null)
    {
        build = typeof(Park).Module.ModuleVersionId;
        while (Console.ReadLine() is string request)
            Console.WriteLine(answer == null ? request : answer(request));
    }
}
