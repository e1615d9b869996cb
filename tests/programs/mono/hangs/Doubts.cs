using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;
using static Program;

/// <summary>Cycles that are hard to see, or that may end. Each is a scenario of its own.</summary>
static class Doubts
{
    const int Hour = 3600 * 1000;
    static readonly object gate = new object();
    static readonly ManualResetEventSlim go = new ManualResetEventSlim();
    static readonly SpinLock[] spinLocks = { new SpinLock(false), new SpinLock(false) };
    static readonly CancellationTokenSource source = new CancellationTokenSource(Hour);
    static Thread interrupted;

    [DllImport("libc")]
    static extern int pthread_mutex_lock(IntPtr mutex);

    static async Task After(Task task) => await task;

    static Task Chain(Task task, int count)
    {
        for (int i = 0; i < count; i++)
            task = After(task);
        return task;
    }

    static Task Fan(Task task, int count)
    {
        var all = new List<Task>();
        for (int i = 0; i < count; i++)
            all.Add(After(i == count / 2 ? task : new TaskCompletionSource<int>().Task));
        return Task.WhenAll(all);
    }

    /// <summary>Thread b holds a lock, and waits for a task that wants it.</summary>
    static void WaitWithLock(Action<Task<int>> wait)
    {
        Task<int> task = Task.Factory.StartNew(() => { Arrive("a"); go.Wait(); lock (gate) return 1; },
                                               TaskCreationOptions.LongRunning);
        AwaitArrival();
        Program.Start("b", () => { lock (gate) { Arrive(); wait(task); } });
    }

    /// <summary>Threads a and b take two locks in opposite orders.</summary>
    static void Cross(Action<int> take)
    {
        Program.Start("a", () => { take(0); Arrive(); go.Wait(); take(1); Stay(); });
        Program.Start("b", () => { take(1); Arrive(); go.Wait(); take(0); Stay(); });
    }

    /// <summary>Threads a and c each run a task within another, and both refer to the outer one of a.</summary>
    static void ShareTask()
    {
        Task outer = null;
        Action<Action> nest = body =>
        {
            Task shared = outer;
            new Task(body).RunSynchronously();
            GC.KeepAlive(shared);
        };
        outer = new Task(() => nest(() => { Arrive("a"); go.Wait(); lock (gate) { } }), TaskCreationOptions.LongRunning);
        outer.Start();
        AwaitArrival();
        Task.Factory.StartNew(() => nest(() => { Arrive("c"); Thread.Sleep(Timeout.Infinite); }), TaskCreationOptions.LongRunning);
        AwaitArrival();
        Program.Start("b", () => { lock (gate) { Arrive(); outer.Wait(); } });
    }

    /// <summary>Both threads wait for the same, and only a has a context.</summary>
    static void WaitInContext()
    {
        Task all = Task.WhenAll(new TaskCompletionSource<int>().Task, new TaskCompletionSource<int>().Task);
        Program.Start("a", () => { SynchronizationContext.SetSynchronizationContext(new OneThreadContext()); Arrive(); all.Wait(); });
        Program.Start("b", () => { Arrive(); all.Wait(); });
    }

    /// <summary>On Mono the call lasts until the thread runs.</summary>
    public static string Interrupt(string request)
    {
        new Thread(interrupted.Interrupt) { IsBackground = true }.Start();
        return "begun";
    }

    public static void Start(string kind, int count)
    {
        var mutexes = new[] { new Mutex(), new Mutex() };
        var semaphores = new[] { new SemaphoreSlim(1, 1), new SemaphoreSlim(1, 1) };
        var handles = new[] { new Semaphore(1, 1), new Semaphore(1, 1) };
        var old = new[] { new ReaderWriterLock(), new ReaderWriterLock() };
        IntPtr native = Marshal.AllocHGlobal(128);
        Marshal.Copy(new byte[128], 0, native, 128);
        int pid = Park.gettid();
        switch (kind)
        {
            case "chain": WaitWithLock(task => Chain(task, count).Wait()); break;
            case "fan": WaitWithLock(task => Fan(task, count).Wait()); break;
            case "fanned-chain": WaitWithLock(task => Fan(Chain(task, count), 3).Wait()); break;
            case "result": WaitWithLock(task => Console.WriteLine(task.Result)); break;
            case "all": WaitWithLock(task => Task.WaitAll(task)); break;
            case "infinite": WaitWithLock(task => task.Wait(Timeout.Infinite)); break;
            case "no-token": WaitWithLock(task => task.Wait(CancellationToken.None)); break;
            case "timed": WaitWithLock(task => task.Wait(Hour)); break;
            case "token": WaitWithLock(task => task.Wait(source.Token)); break;
            case "all-token": WaitWithLock(task => Task.WaitAll(new Task[] { task }, source.Token)); break;
            case "mutex": Cross(i => mutexes[i].WaitOne(Timeout.Infinite)); break;
            case "timed-mutex": Cross(i => mutexes[i].WaitOne(Hour)); break;
            case "named": Cross(i => (mutexes[i] = new Mutex(false, $"clrpeek-{pid}-{i}")).WaitOne()); break;
            case "native": Cross(i => pthread_mutex_lock(native + 64 * i)); break;
            case "semaphore": Cross(i => semaphores[i].Wait()); break;
            case "semaphore-handle": Cross(i => handles[i].WaitOne()); break;
            case "wide-semaphore":
                var wide = new SemaphoreSlim(1);
                Program.Start("a", () => { wide.Wait(); Arrive(); go.Wait(); lock (gate) { } });
                Program.Start("b", () => { lock (gate) { Arrive(); wide.Wait(); } });
                break;
            case "interrupted":
                WaitWithLock(task =>
                {
                    interrupted = Thread.CurrentThread;
                    try { task.Wait(); } catch (ThreadInterruptedException) { Thread.Sleep(Timeout.Infinite); }
                });
                break;
            case "shared-task": ShareTask(); break;
            case "context": WaitInContext(); break;
            case "old": Cross(i => old[i].AcquireWriterLock(Timeout.Infinite)); break;
            case "spin": Cross(i => { bool taken = false; spinLocks[i].Enter(ref taken); }); break;
            case "one-semaphore":
                semaphores[0].Wait();
                foreach (string name in new[] { "a", "b" })
                    Program.Start(name, () => { Arrive(); semaphores[0].Wait(); });
                break;
        }
        go.Set();
    }
}
