using System;
using System.Collections.Generic;
using System.Threading;

// Runs the named workloads for ever, each on two threads.
static class Program
{
    static readonly Dictionary<string, Action> Workloads = new()
    {
        ["first-calls"] = FirstCalls.Permanent,
        ["collectible"] = FirstCalls.Collectible,
        ["reflection"] = Reflection.Run,
        ["exceptions"] = Exceptions.Run,
        ["faults"] = Faults.Run,
        ["loops"] = Loops.Run,
        ["returns"] = Returns.Run,
        ["async"] = Async.Run,
        ["first-awaits"] = FirstCalls.Awaited,
        ["suspensions"] = Suspensions.Run,
        ["spans"] = Spans.Run,
        ["interop"] = Interop.Run,
        ["tail-calls"] = TailCalls.Run,
        ["globals"] = Globals.Run,
        ["dispatch"] = Dispatch.Run,
    };

    static void Main(string[] names)
    {
        foreach (string name in names)
        {
            Action round = Workloads[name];
            for (int i = 0; i < 2; i++)
                new Thread(() => { for (;;) round(); }) { Name = name }.Start();
        }
    }
}

// The runtime runs this before the Main of any program under test, to keep collections coming.
static class StartupHook
{
    public static void Initialize() => new Thread(Collect) { IsBackground = true }.Start();

    static void Collect()
    {
        int period = int.Parse(Environment.GetEnvironmentVariable("STRESS_PERIOD") ?? "2");
        for (;;)
        {
            Thread.Sleep(period);
            GC.Collect(Random.Shared.Next(16) == 0 ? 2 : 0);
        }
    }
}
