using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;
using static Program;

/// <summary>Waits for several things. The thread NAME holds a lock while it waits, and the threads
/// NAME-0, NAME-1 and so on hold or run what it waits for.</summary>
static class Branches
{
    const int Hour = 3600 * 1000;
    static readonly ManualResetEventSlim go = new ManualResetEventSlim();
    static readonly ManualResetEvent never = new ManualResetEvent(false);
    static readonly TaskCompletionSource<int> promise = new TaskCompletionSource<int>();
    static readonly CancellationTokenSource source = new CancellationTokenSource();

    /// <summary>Each letter of `plan` is a branch: w wants the waiter's lock, and s sleeps.</summary>
    static void Scene<T>(string name, string plan, Func<Action, T> start, Action<T[]> wait)
    {
        var gate = new object();
        T[] branches = plan.Select((letter, i) =>
        {
            T branch = start(() =>
            {
                Arrive($"{name}-{i}");
                go.Wait();
                if (letter == 's')
                    Thread.Sleep(Timeout.Infinite);
                lock (gate) { }
            });
            AwaitArrival();
            return branch;
        }).ToArray();
        Program.Start(name, () => { lock (gate) { Arrive(); wait(branches); Stay(); } });
    }

    static Task Run(Action body) => Task.Factory.StartNew(body, TaskCreationOptions.LongRunning);

    static WaitHandle Hold(Action body)
    {
        var mutex = new Mutex();
        new Thread(() => { mutex.WaitOne(); body(); mutex.ReleaseMutex(); }) { IsBackground = true }.Start();
        return mutex;
    }

    static async Task After(Task task) => await task;

    /// <summary>Mono has no such method.</summary>
    static void WaitAsync<T>(string name, T limit)
    {
        var method = typeof(Task).GetMethod("WaitAsync", new[] { typeof(T) });
        if (method != null)
            Scene(name, "w", Run, all => After((Task)method.Invoke(all[0], new object[] { limit })).Wait());
    }

    static void Certain()
    {
        Scene("any-mutex", "ww", Hold, all => WaitHandle.WaitAny(all));
        Scene("all-mutexes", "sw", Hold, all => WaitHandle.WaitAll(new[] { all[0], never, all[1] }));
        Scene("one-mutex", "w", Hold, all => WaitHandle.WaitAny(all));
        Scene("signal", "w", Hold, all => WaitHandle.SignalAndWait(new AutoResetEvent(false), all[0]));
        Scene("when-any", "ww", Run, all => Task.WhenAny(all[0], all[1]).Wait());
        Scene("wait-any", "www", Run, all => Task.WaitAny(all));
        Scene("awaited-any", "ww", Run, all => After(Task.WhenAny(all.Select(After).ToList())).Wait());
        Scene("any-within-all", "ssw", Run, all => Task.WaitAll(Task.WhenAny(all[0], all[1]), all[2]));
        Scene("all-within-any", "sww", Run, all => Task.WaitAny(Task.WhenAll(all[0], all[1]), all[2]));
    }

    static void Possible()
    {
        Scene("mutex-or-event", "w", Hold, all => WaitHandle.WaitAny(new[] { never, all[0] }));
        Scene("task-or-promise", "w", Run, all => Task.WhenAny(all[0], promise.Task).Wait());
        Scene("task-or-token", "w", Run, all => Task.WaitAny(all[0], Task.Delay(-1, source.Token)));
        WaitAsync("wait-async", source.Token);
    }

    static void Healthy()
    {
        Scene("any-mutex", "ws", Hold, all => WaitHandle.WaitAny(all));
        Scene("all-mutexes", "ww", Hold, all => WaitHandle.WaitAll(all, Hour));
        Scene("when-any", "ws", Run, all => Task.WhenAny(all[0], all[1]).Wait());
        Scene("task-or-delay", "w", Run, all => Task.WhenAny(all[0], Task.Delay(Hour)).Wait());
        WaitAsync("wait-async", TimeSpan.FromHours(1));

        // Idle workers, one of which is waited for.
        var single = new Semaphore(0, 1);
        var queues = new[] { new Semaphore(0, 100), new Semaphore(0, 2), new Semaphore(0, 100) };
        Program.Start("idle-a", () => { Arrive(); single.WaitOne(); });
        Program.Start("idle-b", () => { Arrive(); WaitHandle.WaitAny(new WaitHandle[] { never, single }); });
        Program.Start("idle-c", () => { Arrive(); queues[0].WaitOne(); });
        Program.Start("idle-d", () => { Arrive(); WaitHandle.WaitAny(new WaitHandle[] { never, queues[1] }); });
        Thread worker = Program.Start("idle-e", () => { Arrive(); queues[2].WaitOne(); });
        Program.Start("idle-f", () => { Arrive(); worker.Join(); });
    }

    public static void Start(string kind)
    {
        switch (kind)
        {
            case "certain": Certain(); break;
            case "possible": Possible(); break;
            case "healthy": Healthy(); break;
        }
        go.Set();
    }
}

/// <summary>Locks whose holder is known only by an id, which an ended thread may have had.</summary>
static class Heirs
{
    static readonly object left = new object(), entered = new object(), stated = new object();

    [MethodImpl(Park.NoInlining)]
    static bool HasInherited() => Monitor.IsEntered(left);

    [MethodImpl(Park.NoInlining)]
    static void Leave()
    {
        var thread = new Thread(() => Monitor.Enter(left));
        thread.Start();
        thread.Join();
    }

    /// <summary>Starts threads until the runtime takes one for the holder.</summary>
    static void Inherit()
    {
        bool hasHeir = false;
        var asked = new SemaphoreSlim(0);
        while (!hasHeir)
        {
            GC.Collect();
            GC.WaitForPendingFinalizers();
            new Thread(() =>
            {
                bool isHeir = hasHeir = HasInherited();
                asked.Release();
                if (isHeir)
                    Arrive("heir");
                Thread.Sleep(Timeout.Infinite);
            }, 256 * 1024) { IsBackground = true }.Start();
            asked.Wait();
        }
        AwaitArrival();
    }

    public static void Start()
    {
        Leave();
        Inherit();
        Program.Start("enterer", () => { Monitor.Enter(entered); Stay(); Monitor.Exit(entered); });
        Program.Start("stater", () => { lock (stated) Stay(); });
        Program.Start("left", () => { Arrive(); lock (left) { } });
        Program.Start("entered", () => { Arrive(); lock (entered) { } });
        Program.Start("stated", () => { Arrive(); lock (stated) { } });
    }
}
