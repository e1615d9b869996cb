using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

/// <summary>Parks threads at known places, and tells the harness what Mono says of them.</summary>
public static class Park
{
    public const MethodImplOptions NoInlining = MethodImplOptions.NoInlining;

    static readonly List<string> threads = new List<string>();
    static readonly SemaphoreSlim arrivals = new SemaphoreSlim(0);
    static int expected;

    [DllImport("libc")]
    public static extern int gettid();

    /// <summary>Starts a thread that must reach Here or Record before the program is ready.</summary>
    public static void Start(string name, ThreadStart body)
    {
        Expect(1);
        new Thread(body, 256 * 1024) { Name = name, IsBackground = true }.Start();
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

    /// <summary>A string as JSON.</summary>
    public static string Quote(string text) => text == null ? "null" : "\"" + string.Concat(
        text.Select(c => c < ' ' || c > '~' || c == '"' || c == '\\' ? $"\\u{(int)c:x4}" : c.ToString())) + "\"";

    static string Describe(StackFrame frame) =>
        $"{{\"name\": {Quote(frame.GetMethod()?.Name)}, \"il_offset\": {frame.GetILOffset()}, " +
        $"\"file\": {Quote(frame.GetFileName())}, \"line\": {frame.GetFileLineNumber()}}}";

    static void Arrive(StackTrace trace)
    {
        Thread self = Thread.CurrentThread;
        string frames = string.Join(", ", (trace.GetFrames() ?? new StackFrame[0]).Select(Describe));
        lock (threads)
            threads.Add($"{{\"name\": {Quote(self.Name)}, \"tid\": {gettid()}, " +
                        $"\"managed_id\": {self.ManagedThreadId}, \"frames\": [{frames}]}}");
        arrivals.Release();
    }

    /// <summary>Waits for the threads, then prints the line that the harness waits for. The facts are JSON.</summary>
    public static void Ready(string facts = "null")
    {
        for (; expected > 0; Interlocked.Decrement(ref expected))
            arrivals.Wait();
        lock (threads)
            Console.WriteLine($"READY {{\"threads\": [{string.Join(", ", threads)}], \"facts\": {facts}}}");
    }

    /// <summary>Answers each line of standard input with one line, until the input ends.</summary>
    public static void Serve(Func<string, string> answer = null)
    {
        for (string request; (request = Console.ReadLine()) != null;)
            Console.WriteLine(answer == null ? request : answer(request));
    }
}
