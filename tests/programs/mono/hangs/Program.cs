// Runs on Mono and on .NET. A comment such as "@joiner" marks the line where that thread stays.
using System;
using System.Collections.Generic;
using System.Threading;

static class Program
{
    static readonly SemaphoreSlim arrivals = new SemaphoreSlim(0);
    static readonly List<string> tids = new List<string>();

    /// <summary>Starts a thread, and returns once that has called Arrive.</summary>
    public static Thread Start(string name, Action body)
    {
        var thread = new Thread(() => body(), 256 * 1024) { Name = name, IsBackground = true };
        thread.Start();
        AwaitArrival();
        return thread;
    }

    public static void AwaitArrival() => arrivals.Wait();

    public static void Arrive(string name = null)
    {
        lock (tids)
            tids.Add($"{Park.Quote(name ?? Thread.CurrentThread.Name)}: {Park.gettid()}");
        arrivals.Release();
    }

    public static void Stay()
    {
        Arrive();
        Thread.Sleep(Timeout.Infinite);
    }

    /// <summary>Starts no thread until it is asked to.</summary>
    static void Later()
    {
        Console.WriteLine("READY {}");
        Park.Serve(request =>
        {
            Deadlocks.Start();
            GC.Collect();
            lock (tids)
                return $"{{{string.Join(", ", tids)}}}";
        });
    }

    // Shows a core from gcore which build ran.
    public static Guid build;

    static void Main(string[] arguments)
    {
        build = typeof(Program).Module.ModuleVersionId;
        string facts = "null";
        if (Array.IndexOf(arguments, "warm") > 0)
            Warm.Up();
        switch (arguments[0])
        {
            case "waits": Waits.Start(); break;
            case "deadlocks": Deadlocks.Start(); break;
            case "doubts": Doubts.Start(arguments[1], int.Parse(arguments[2])); break;
            case "branches": Branches.Start(arguments[1]); break;
            case "heirs": Heirs.Start(); break;
            case "starved": facts = Pool.Starve(); break;
            case "crowd": Crowd.Start(int.Parse(arguments[1])); break;
            case "readers": Crowd.Share(int.Parse(arguments[1])); break;
            case "busy": Busy.Start(); break;
            case "later": Later(); return;
        }
        lock (tids)
            Console.WriteLine($"READY {{\"tids\": {{{string.Join(", ", tids)}}}, \"facts\": {facts}}}");
        Park.Serve(Doubts.Interrupt);
    }
}
