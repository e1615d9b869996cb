using System;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;
using static Program;

static class Settings
{
    static Settings()
    {
        Arrive();
        Deadlocks.Go.Wait();
        lock (Deadlocks.Configuration) { } // @static-a
    }

    [MethodImpl(Park.NoInlining)]
    public static void Use() { }
}

/// <summary>Threads whose names share a prefix form a cycle.</summary>
static class Deadlocks
{
    public static readonly ManualResetEventSlim Go = new ManualResetEventSlim();
    public static readonly Ledger Configuration = new Ledger();
    static readonly Account account = new Account(), dropped = new Account();
    static readonly Ledger ledger = new Ledger();

    [MethodImpl(Park.NoInlining)]
    static void Pause()
    {
        Arrive();
        Go.Wait();
    }

    static void Monitors()
    {
        Start("pair-a", () => { lock (account) { Pause(); lock (ledger) { } } }); // @pair-a
        Start("pair-b", () => { lock (ledger) { Pause(); lock (account) { } } }); // @pair-b
        Start("behind", () => { Arrive(); lock (ledger) { } }); // @behind
        object a = new object(), b = "b".Insert(0, "lock "), c = typeof(Till);
        Start("ring-a", () => Both(a, b));
        Start("ring-b", () => Both(b, c));
        Start("ring-c", () => Both(c, a));

        // Monitor.Wait lets go of one lock only, and has to take it again.
        object outer = new object(), inner = new object();
        Start("pulse-a", () => { lock (outer) lock (inner) { Arrive(); Monitor.Wait(inner); } }); // @pulse-a
        Start("pulse-b", () => { lock (inner) { Monitor.Pulse(inner); Pause(); lock (outer) { } } }); // @pulse-b
    }

    [MethodImpl(Park.NoInlining)]
    static void Both(object first, object second)
    {
        lock (first) { Pause(); lock (second) { } } // @ring-a @ring-b @ring-c
    }

    [MethodImpl(Park.NoInlining)]
    static void ReadThenWrite(ReaderWriterLockSlim first, ReaderWriterLockSlim second)
    {
        first.EnterReadLock();
        Pause();
        second.EnterWriteLock(); // @slim-a @slim-b
        first.ExitReadLock();
        second.ExitWriteLock();
    }

    static void ReadersAndWriters()
    {
        ReaderWriterLockSlim a = new ReaderWriterLockSlim(), b = new ReaderWriterLockSlim();
        Start("slim-a", () => ReadThenWrite(a, b));
        Start("slim-b", () => ReadThenWrite(b, a));

        var shared = new ReaderWriterLockSlim();
        var gate = new object();
        Start("upgrade-a", () => { shared.EnterReadLock(); Pause(); lock (gate) { } }); // @upgrade-a
        Start("upgrade-b", () => { lock (gate) { shared.EnterUpgradeableReadLock(); Pause(); shared.EnterWriteLock(); } }); // @upgrade-b

        // A waiting writer keeps the second reader out.
        var fair = new ReaderWriterLockSlim();
        var turnstile = new object();
        Start("queue-a", () => { fair.EnterReadLock(); Pause(); lock (turnstile) { } }); // @queue-a
        Start("queue-c", () => { Arrive(); fair.EnterWriteLock(); Stay(); }); // @queue-c
        SpinWait.SpinUntil(() => fair.WaitingWriteCount > 0);
        Start("queue-b", () => { lock (turnstile) { Pause(); fair.EnterReadLock(); } }); // @queue-b
    }

    [MethodImpl(Park.NoInlining)]
    static void Both(Mutex[] pair, int first)
    {
        pair[first].WaitOne();
        Pause();
        pair[1 - first].WaitOne(); // @mutex-a @mutex-b
        Stay();
    }

    static void Mutexes()
    {
        Mutex[] pair = { new Mutex(), new Mutex() };
        Start("mutex-a", () => Both(pair, 0));
        Start("mutex-b", () => Both(pair, 1));
    }

    static void Joins()
    {
        var gate = new object();
        Thread worker = Start("join-a", () => { Pause(); lock (gate) { } }); // @join-a
        Start("join-b", () => { lock (gate) { Pause(); worker.Join(); } }); // @join-b
        Start("self-a", () => { Pause(); Thread.CurrentThread.Join(); Stay(); }); // @self-a
    }

    static void Tasks()
    {
        var gate = new object();
        Task task = Task.Run(() => { Arrive("task-a"); Go.Wait(); lock (gate) { } }); // @task-a
        AwaitArrival();
        Start("task-b", () => { lock (gate) { Pause(); task.Wait(); } }); // @task-b
    }

    static Task Contend(string name, object gate)
    {
        Task task = Task.Factory.StartNew(() => { Arrive(name); Go.Wait(); lock (gate) { } }, // @all-a @unwrap-a @then-a
                                          TaskCreationOptions.LongRunning);
        AwaitArrival();
        return task;
    }

    static void Block(string name, object gate, Task task) =>
        Start(name, () => { lock (gate) { Pause(); task.Wait(); } }); // @all-b @unwrap-b @then-b @resumed-b @inlined-b

    static async Task Relay(Task task) => await task;

    static async Task Resume(object gate)
    {
        await Task.Yield();
        Arrive("resumed-a");
        Go.Wait();
        lock (gate) { } // @resumed-a
    }

    static void Joined()
    {
        object all = new object(), unwrap = new object(), then = new object();
        Block("all-b", all, Relay(Task.WhenAll(Task.Delay(-1), Relay(Contend("all-a", all)))));
        Task relay = Relay(Contend("unwrap-a", unwrap));
        Block("unwrap-b", unwrap, Task.FromResult(relay).ContinueWith(done => done.Result, TaskContinuationOptions.ExecuteSynchronously).Unwrap());
        Block("then-b", then, Contend("then-a", then).ContinueWith(_ => { }));

        object resumed = new object(), inlined = new object();
        ThreadPool.SetMinThreads(8, 8);
        Task running = Task.Run(() => Resume(resumed));
        AwaitArrival();
        Block("resumed-b", resumed, running);
        var inner = new Task(() => { Arrive("inlined-a"); Go.Wait(); lock (inlined) { } }); // @inlined-a
        Task outer = Task.Run(() => inner.RunSynchronously());
        AwaitArrival();
        Block("inlined-b", inlined, outer);
    }

    [MethodImpl(Park.NoInlining)]
    static void UseSettings() => Settings.Use();

    public static void Start()
    {
        Monitors();
        ReadersAndWriters();
        Mutexes();
        Joins();
        Tasks();
        Joined();
        Start("static-a", UseSettings);
        Start("static-b", () => { lock (Configuration) { Pause(); RuntimeHelpers.RunClassConstructor(typeof(Settings).TypeHandle); } }); // @static-b

        // No thread starts after this one ends, since the next would get its id.
        var taken = new ManualResetEventSlim();
        Start("heir", () => { Arrive(); taken.Wait(); lock (dropped) { } }); // @heir
        Start("leaver", () => { Monitor.Enter(dropped); Arrive(); }).Join();
        taken.Set();
        Go.Set();
    }

    static Thread Start(string name, Action body) => Program.Start(name, body);
}
