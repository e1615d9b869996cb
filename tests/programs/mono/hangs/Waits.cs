using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;
using static Program;

class Account { }
class Ledger { }

class Till
{
    readonly object drawer = new object();
    readonly AutoResetEvent bell = new AutoResetEvent(false);
    int sales;

    [MethodImpl(Park.NoInlining)]
    public void Hold() { lock (drawer) Stay(); }

    [MethodImpl(Park.NoInlining)]
    public void Sell() { Arrive(); lock (drawer) sales++; } // @field

    [MethodImpl(Park.NoInlining)]
    public void Listen() { Arrive(); bell.WaitOne(); sales++; } // @bell
}

static class Slow
{
    public static int Value = 1;

    static Slow() => Stay();

    [MethodImpl(Park.NoInlining)]
    public static void Use() { }
}

/// <summary>Runs what is posted to it only when its thread asks, as a user interface does.</summary>
class OneThreadContext : SynchronizationContext
{
    public readonly ManualResetEventSlim Posted = new ManualResetEventSlim();
    readonly Queue<KeyValuePair<SendOrPostCallback, object>> work = new Queue<KeyValuePair<SendOrPostCallback, object>>();

    public override void Post(SendOrPostCallback callback, object state)
    {
        work.Enqueue(new KeyValuePair<SendOrPostCallback, object>(callback, state));
        Posted.Set();
    }
}

/// <summary>Every kind of wait, and no deadlock.</summary>
static class Waits
{
    const int Hour = 3600 * 1000;
    static readonly Account thin = new Account(), hashed = new Account(), unwanted = new Account();
    static readonly Ledger pulsed = new Ledger(), left = new Ledger(), right = new Ledger();
    static readonly ReaderWriterLockSlim written = new ReaderWriterLockSlim(),
        read = new ReaderWriterLockSlim(), upgradeable = new ReaderWriterLockSlim();
    static readonly SemaphoreSlim slots = new SemaphoreSlim(0);
    static readonly Semaphore permits = new Semaphore(0, 1);
    static readonly ManualResetEventSlim light = new ManualResetEventSlim();
    static readonly ManualResetEvent gate = new ManualResetEvent(false), other = new ManualResetEvent(false);
    static readonly Mutex mutex = new Mutex();
    static readonly TaskCompletionSource<int> promise = new TaskCompletionSource<int>();
    static Task<int> job;

    static void Monitors()
    {
        hashed.GetHashCode();
        Start("holder", () => { lock (thin) lock (thin) lock (hashed) lock (unwanted) Stay(); });
        Start("thin", () => { Arrive(); lock (thin) { } }); // @thin
        Start("hashed", () => { Arrive(); lock (hashed) { } }); // @hashed
        Start("timed", () => { Arrive(); Monitor.TryEnter(thin, Hour); Stay(); }); // @timed
        Start("pulse", () => { lock (pulsed) { Arrive(); Monitor.Wait(pulsed); } }); // @pulse
        var till = new Till();
        Start("cashier", till.Hold);
        Start("field", till.Sell);
        Start("bell", till.Listen);

        // A cycle, which the timeout will break.
        var go = new ManualResetEventSlim();
        Start("patient", () => { lock (left) { Arrive(); go.Wait(); lock (right) { } } }); // @patient
        Start("impatient", () => { lock (right) { Arrive(); Monitor.TryEnter(left, Hour); } }); // @impatient
        go.Set();
    }

    static void ReadersAndWriters()
    {
        Start("writer", () => { written.EnterWriteLock(); upgradeable.EnterUpgradeableReadLock(); Stay(); written.ExitWriteLock(); });
        Start("reader1", () => { read.EnterReadLock(); Stay(); });
        Start("reader2", () => { read.EnterReadLock(); Stay(); });
        Start("former", () => { read.EnterReadLock(); read.ExitReadLock(); Stay(); });
        Start("read", () => { Arrive(); written.EnterReadLock(); Stay(); }); // @read
        Start("write", () => { Arrive(); read.EnterWriteLock(); Stay(); }); // @write
        Start("upgrade", () => { Arrive(); upgradeable.EnterUpgradeableReadLock(); Stay(); }); // @upgrade
    }

    static void Signals()
    {
        Start("slots", () => { Arrive(); slots.Wait(); Stay(); }); // @slots
        Start("permits", () => { Arrive(); permits.WaitOne(); Stay(); }); // @permits
        Start("light", () => { Arrive(); light.Wait(); Stay(); }); // @light
        Start("gate", () => { Arrive(); gate.WaitOne(); Stay(); }); // @gate
        Start("any", () => { Arrive(); WaitHandle.WaitAny(new[] { gate, other }); Stay(); }); // @any
        Start("mutex-holder", () => { mutex.WaitOne(); Stay(); });
        Start("mutex", () => { Arrive(); mutex.WaitOne(); Stay(); }); // @mutex
    }

    static int Compute()
    {
        Arrive("job");
        Thread.Sleep(Timeout.Infinite);
        return 0;
    }

    static async Task<int> Inner() => await job;
    static async Task<int> Outer() => await Inner();
    static async Task Resume(Task first) => await first;

    static void BlockContext(OneThreadContext context, Task first, bool joins)
    {
        SynchronizationContext.SetSynchronizationContext(context);
        Task task = joins ? Task.WhenAll(Resume(first), promise.Task) : Resume(first);
        Arrive();
        task.Wait(); // @context @joined-context
        Stay();
    }

    static void Tasks()
    {
        job = Task.Run(new Func<int>(Compute));
        AwaitArrival();
        Start("result", () => { Arrive(); Console.WriteLine(job.Result); }); // @result
        Start("awaiter", () => { Arrive(); Outer().GetAwaiter().GetResult(); Stay(); }); // @awaiter
        Start("promise", () => { Arrive(); promise.Task.Wait(); Stay(); }); // @promise
        Start("either", () => { Arrive(); Task.WhenAny((Task)job, promise.Task).Wait(); Stay(); }); // @either
        Start("all", () => { Arrive(); Task.WaitAll(job, promise.Task); Stay(); }); // @all

        foreach (bool joins in new[] { false, true })
        {
            var context = new OneThreadContext();
            var first = new TaskCompletionSource<int>();
            Start(joins ? "joined-context" : "context", () => BlockContext(context, first.Task, joins));
            first.SetResult(0);
            context.Posted.Wait();
        }
    }

    public static void Start()
    {
        Monitors();
        ReadersAndWriters();
        Signals();
        Tasks();
        Thread sleeper = Start("sleeper", Stay);
        Start("join", () => { Arrive(); sleeper.Join(); Stay(); }); // @join
        Start("initialiser", () => Slow.Use());
        Start("static", () => { Arrive(); RuntimeHelpers.RunClassConstructor(typeof(Slow).TypeHandle); Stay(); }); // @static
        Start("first-use", () => { Arrive(); Func<int> get = () => Slow.Value; Console.WriteLine(get()); }); // @first-use
    }

    static Thread Start(string name, Action body) => Program.Start(name, body);
}
