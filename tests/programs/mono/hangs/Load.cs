using System;
using System.Threading;
using System.Threading.Tasks;
using static Program;

static class Pool
{
    const int Global = 1000, Local = 7;

    /// <summary>Blocks every worker that the pool may have, with work in both kinds of queue.</summary>
    public static string Starve()
    {
        int workers = Environment.ProcessorCount + 1;
        if (!ThreadPool.SetMinThreads(workers, workers) || !ThreadPool.SetMaxThreads(workers, workers))
            throw new InvalidOperationException("the pool cannot be limited");
        var never = new TaskCompletionSource<int>();
        var full = new ManualResetEventSlim();
        for (int i = 0; i < workers; i++)
        {
            string name = "worker" + i;
            Task.Run(() =>
            {
                Arrive(name);
                full.Wait();
                for (int j = 0; j < Local; j++)
                    Task.Run(() => { });
                Arrive(name);
                return never.Task.Result + 1; // @worker
            });
            AwaitArrival();
        }
        full.Set();
        for (int i = 0; i < workers; i++)
            AwaitArrival();
        for (int i = 0; i < Global; i++)
            ThreadPool.QueueUserWorkItem(_ => { });
        return $"{{\"workers\": {workers}, \"queued\": {Global + Local * workers}}}";
    }
}

/// <summary>Contention of every kind, cycles that time out, and collections. It never hangs.</summary>
static class Busy
{
    static readonly object outer = new object(), inner = new object(), left = new object(), right = new object();
    static readonly ReaderWriterLockSlim table = new ReaderWriterLockSlim();
    public static object Garbage;

    static void Loop(string name, Action turn) => Program.Start(name, () =>
    {
        for (Arrive(); ;)
            turn();
    });

    static void Work()
    {
        Garbage = new byte[20000];
        Thread.Sleep(1);
    }

    static void BackOff(object first, object second)
    {
        lock (first)
        {
            Work();
            if (Monitor.TryEnter(second, 20))
                Monitor.Exit(second);
        }
    }

    static void Chew()
    {
        Thread.SpinWait(20000);
        ThreadPool.QueueUserWorkItem(_ => Chew());
    }

    public static void Start()
    {
        for (int i = 0; i < 2; i++)
        {
            Loop("nested" + i, () => { lock (outer) lock (inner) Work(); });
            Loop("reader" + i, () => { table.EnterReadLock(); lock (inner) Work(); table.ExitReadLock(); });
        }
        Loop("writer", () => { table.EnterWriteLock(); lock (outer) Work(); table.ExitWriteLock(); });
        Loop("left", () => BackOff(left, right));
        Loop("right", () => BackOff(right, left));
        Loop("joiner", () => { var thread = new Thread(Work); thread.Start(); thread.Join(); });
        Loop("collector", () => { GC.Collect(0); Thread.Sleep(5); });
        ThreadPool.SetMinThreads(1, 1);
        for (int i = 0; i < 50; i++)
            ThreadPool.QueueUserWorkItem(_ => Chew());
    }
}

/// <summary>Many threads, behind one lock, at one semaphore, and each at one of its own.</summary>
static class Crowd
{
    static readonly object door = new object();
    static readonly SemaphoreSlim seats = new SemaphoreSlim(0);

    public static void Start(int count)
    {
        Program.Start("keeper", () => { lock (door) Stay(); });
        for (int i = 0; i < count; i += 3)
        {
            Program.Start("locker" + i, () => { Arrive(); lock (door) { } });
            Program.Start("loner" + i, () => { var own = new SemaphoreSlim(0); Arrive(); own.Wait(); Stay(); });
            Program.Start("sitter" + i, () => { Arrive(); seats.Wait(); Stay(); });
        }
    }

    static readonly ReaderWriterLockSlim book = new ReaderWriterLockSlim();

    /// <summary>Readers hold a lock, writers wait for them, and latecomers for the writers. One
    /// reader waits for a monitor, which one latecomer holds.</summary>
    public static void Share(int each)
    {
        var taken = new ManualResetEvent(false);
        Program.Start("knot-reader", () => { book.EnterReadLock(); Arrive(); taken.WaitOne(); lock (door) { } });
        for (int i = 1; i < each; i++)
            Program.Start("reader" + i, () => { book.EnterReadLock(); Stay(); });
        for (int i = 0; i < each; i++)
            Program.Start("writer" + i, () => { Arrive(); book.EnterWriteLock(); Stay(); });
        while (book.WaitingWriteCount < each)
            Thread.Sleep(1);
        for (int i = 1; i < each; i++)
            Program.Start("latecomer" + i, () => { Arrive(); book.EnterReadLock(); Stay(); });
        Program.Start("knot-latecomer", () => { lock (door) { Arrive(); book.EnterReadLock(); } });
        taken.Set();
    }
}
