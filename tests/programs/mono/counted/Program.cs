// Does work that moves each of the runtime's counters, and says what it reads of them itself. It
// runs on .NET too, so what only one runtime has is reached through reflection.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

static class Program
{
    static readonly bool IsMono = Type.GetType("Mono.Runtime") != null;
    static readonly ManualResetEvent release = new ManualResetEvent(false);
    static readonly List<byte[]> kept = new List<byte[]>();
    public static object sink;
    static Thread collector;
    static int started;
    static volatile bool spins, collects;

    static void Main()
    {
        Console.WriteLine("READY");
        for (string line; (line = Console.ReadLine()) != null;)
        {
            string[] words = line.Split(' ');
            Console.WriteLine(Obey(words[0], words.Length > 1 ? int.Parse(words[1]) : 0) ?? "done");
        }
    }

    static string Obey(string command, int count)
    {
        switch (command)
        {
            case "counters":
                var counters = IsMono ? MonoCounters() : DotnetCounters();
                return "{" + string.Join(",", counters.Select(each => $"\"{each.Key}\":{each.Value}")) + "}";
            case "work": Work(); break;
            case "allocate": Allocate(count); break;
            case "keep": Keep(count); break;
            case "collect": GC.Collect(); break;
            case "block": Fill(count, _ => { Interlocked.Increment(ref started); release.WaitOne(); }); break;
            case "compute": spins = true; Fill(count, _ => { Interlocked.Increment(ref started); while (spins) { } }); break;
            case "spin": spins = count != 0; Start(() => { while (spins) { } }); break;
            case "collecting": Collect(count != 0); break;
            case "deadlock": Cross(new object(), new object(), Monitor.Enter); break;
            case "joins": Joins(); break;
            case "tasks": Tasks(); break;
            case "mutexes": Cross(new Mutex(), new Mutex(), each => each.WaitOne()); break;
            case "writers": Cross(new ReaderWriterLockSlim(), new ReaderWriterLockSlim(), each => each.EnterWriteLock()); break;
            case "constructors": Constructors(); break;
            case "contend": Contend(() => release.WaitOne(), false); break;
            case "exec": execv("/bin/cat", new[] { "cat", null }); break;
            default: return "unknown";
        }
        return null;
    }

    static Thread Start(ThreadStart body)
    {
        var thread = new Thread(body) { IsBackground = true };
        thread.Start();
        return thread;
    }

    static void Until(Func<bool> condition)
    {
        while (!condition())
            Thread.Sleep(1);
    }

    static bool IsWaiting(Thread thread) => (thread.ThreadState & ThreadState.WaitSleepJoin) != 0;

    static void Allocate(int megabytes)
    {
        for (int i = 0; i < megabytes * 1024; i++)
            sink = new byte[1000];
    }

    static void Keep(int megabytes)
    {
        for (int i = 0; i < megabytes; i++)
        {
            kept.Add(new byte[1 << 20]);
            for (int at = 0; at < 1 << 20; at += 1024)
                kept[kept.Count - 1][at] = 1;
        }
    }

    // Many small live objects make each collection long beside the nap between two.
    static void Collect(bool goesOn)
    {
        collects = goesOn;
        collector?.Join();
        sink = goesOn ? Enumerable.Range(0, 300000).Select(_ => new object[1]).ToArray() : null;
        collector = Start(() =>
        {
            for (; collects; Thread.Sleep(1))
                GC.Collect();
        });
    }

    // Each total gets a share from a thread that ends, and from one that stays.
    static void Work()
    {
        Allocate(20);
        sink = new byte[1 << 20];
        foreach (int generation in new[] { 0, 0, 0, 1, 1, 2 })
            GC.Collect(generation);
        for (int i = 0; i < 7; i++)
            try { throw new InvalidOperationException(); } catch (InvalidOperationException) { }
        for (int i = 0; i < 3; i++)
        {
            Contend(null, true);
            Contend(null, false);
        }
        ContendForLock();
        var left = new CountdownEvent(50);
        for (int i = 0; i < 50; i++)
            ThreadPool.QueueUserWorkItem(_ => left.Signal());
        left.Wait();
    }

    static void Contend(Action hold, bool waiterEnds)
    {
        object gate = new object();
        var held = new ManualResetEvent(false);
        var passed = new ManualResetEvent(false);
        var waiter = new Thread(() =>
        {
            lock (gate)
                passed.Set();
            Thread.Sleep(waiterEnds ? 0 : Timeout.Infinite);
        }) { IsBackground = true };
        Start(() =>
        {
            lock (gate)
            {
                held.Set();
                (hold ?? (() => Until(() => IsWaiting(waiter))))();
            }
        });
        held.WaitOne();
        waiter.Start();
        if (waiterEnds)
            waiter.Join();
        else if (hold == null)
            passed.WaitOne();
    }

    static void ContendForLock()
    {
        Type type = Type.GetType("System.Threading.Lock");
        if (type == null || IsMono)
            return;
        object gate = Activator.CreateInstance(type);
        type.GetMethod("Enter").Invoke(gate, null);
        Thread waiter = Start(() => type.GetMethod("Enter").Invoke(gate, null));
        Until(() => IsWaiting(waiter));
        type.GetMethod("Exit").Invoke(gate, null);
        waiter.Join();
    }

    // Gives every worker that the pool may have such an item, and queues `waiting` more. The item
    // counts itself as started, so that by then no worker waits for another to compile it.
    static void Fill(int waiting, WaitCallback item)
    {
        int workers = Math.Max(Environment.ProcessorCount, 4);
        ThreadPool.GetMaxThreads(out _, out int ports);
        if (!ThreadPool.SetMaxThreads(workers, ports) || !ThreadPool.SetMinThreads(workers, 1))
            throw new InvalidOperationException("the pool's size cannot be fixed");
        bool isOver = false;
        WaitCallback occupy = state => { item(state); Volatile.Write(ref isOver, true); };
        for (int i = 0; i < workers; i++)
            ThreadPool.QueueUserWorkItem(occupy);
        Until(() => Volatile.Read(ref started) == workers);
        // Should the pool run a worker over its limit, that one refills the queue and is occupied too.
        WaitCallback wait = null;
        wait = state =>
        {
            if (Volatile.Read(ref isOver))
                return;
            ThreadPool.QueueUserWorkItem(wait);
            occupy(state);
        };
        for (int i = 0; i < waiting; i++)
            ThreadPool.QueueUserWorkItem(wait);
    }

    static readonly Barrier both = new Barrier(2);

    static void Cross<T>(T first, T second, Action<T> take)
    {
        Start(() => { take(first); both.SignalAndWait(); take(second); Thread.Sleep(Timeout.Infinite); });
        Start(() => { take(second); both.SignalAndWait(); take(first); Thread.Sleep(Timeout.Infinite); });
    }

    static void Joins()
    {
        var threads = new Thread[2];
        threads[0] = Start(() => { release.WaitOne(); threads[1].Join(); });
        threads[1] = Start(() => { release.WaitOne(); threads[0].Join(); });
        release.Set();
    }

    static void Tasks()
    {
        var tasks = new Task[2];
        tasks[0] = new Task(() => { both.SignalAndWait(); tasks[1].Wait(); }, TaskCreationOptions.LongRunning);
        tasks[1] = new Task(() => { both.SignalAndWait(); tasks[0].Wait(); }, TaskCreationOptions.LongRunning);
        Array.ForEach(tasks, task => task.Start());
    }

    static class Settings
    {
        static Settings()
        {
            both.SignalAndWait();
            lock (kept) { }
        }
    }

    static void Constructors()
    {
        Action use = () => RuntimeHelpers.RunClassConstructor(typeof(Settings).TypeHandle);
        Start(() => use());
        Start(() => { lock (kept) { both.SignalAndWait(); use(); } });
    }

    [DllImport("libc")]
    static extern int execv(string path, string[] arguments);

    // ---- .NET ----

    static object Call(Type type, string name, params object[] arguments) =>
        type.GetMethod(name, BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic, null,
                       Type.GetTypeArray(arguments), null).Invoke(null, arguments);

    static long Number(Type type, string name, params object[] arguments) =>
        Convert.ToInt64(Call(type, name, arguments));

    static Dictionary<string, long> DotnetCounters()
    {
        Type jit = Type.GetType("System.Runtime.JitInfo");
        object last = Call(typeof(GC), "GetGCMemoryInfo");
        return new Dictionary<string, long>
        {
            ["gc.collections.0"] = GC.CollectionCount(0),
            ["gc.collections.1"] = GC.CollectionCount(1),
            ["gc.collections.2"] = GC.CollectionCount(2),
            ["gc.pause_us"] = ((TimeSpan)Call(typeof(GC), "GetTotalPauseDuration")).Ticks / 10,
            ["gc.allocated_bytes"] = Number(typeof(GC), "GetTotalAllocatedBytes", false),
            ["gc.heap_limit"] = (long)last.GetType().GetProperty("TotalAvailableMemoryBytes").GetValue(last),
            ["heap_after_collection"] = (long)last.GetType().GetProperty("HeapSizeBytes").GetValue(last),
            ["exceptions"] = Number(typeof(Exception), "GetExceptionCount"),
            ["contentions"] = Number(typeof(Monitor), "get_LockContentionCount"),
            ["jit.methods"] = Number(jit, "GetCompiledMethodCount", false),
            ["jit.il_bytes"] = Number(jit, "GetCompiledILBytes", false),
            ["jit.time_us"] = ((TimeSpan)Call(jit, "GetCompilationTime", false)).Ticks / 10,
            ["thread_pool.threads"] = Number(typeof(ThreadPool), "get_ThreadCount"),
            ["thread_pool.queued"] = Number(typeof(ThreadPool), "get_PendingWorkItemCount"),
            ["thread_pool.completed"] = Number(typeof(ThreadPool), "get_CompletedWorkItemCount"),
            ["thread_pool.busy"] = BusyWorkers(),
        };
    }

    static long BusyWorkers()
    {
        ThreadPool.GetMaxThreads(out int most, out _);
        ThreadPool.GetAvailableThreads(out int available, out _);
        return most - available;
    }

    // ---- Mono ----

    delegate bool CounterVisitor(IntPtr counter, IntPtr context);

    [DllImport("__Internal")]
    static extern void mono_counters_foreach(CounterVisitor visit, IntPtr context);

    [DllImport("__Internal")]
    static extern IntPtr mono_counter_get_name(IntPtr counter);

    [DllImport("__Internal")]
    static extern int mono_counters_sample(IntPtr counter, ref long value, int size);

    static readonly IntPtr[] registered = new IntPtr[4096];
    static int registeredCount;

    // The visitor runs under a lock that the compiler takes too, so it must be compiled before.
    static long Registered(params string[] names)
    {
        CounterVisitor visit = (counter, _) => (registered[registeredCount++] = counter) != IntPtr.Zero;
        visit(IntPtr.Zero, IntPtr.Zero);
        registeredCount = 0;
        mono_counters_foreach(visit, IntPtr.Zero);
        long sum = 0;
        foreach (IntPtr counter in registered.Take(registeredCount))
        {
            long value = 0;
            if (names.Contains(Marshal.PtrToStringAnsi(mono_counter_get_name(counter))))
                mono_counters_sample(counter, ref value, sizeof(long));
            sum += value;
        }
        return sum;
    }

    static Dictionary<string, long> MonoCounters() => new Dictionary<string, long>
    {
        ["gc.collections.0"] = GC.CollectionCount(0),
        ["gc.collections.1"] = GC.CollectionCount(1),
        ["gc.pause_us"] = Registered("Minor GC time", "Major GC time") / 10,
        ["exceptions"] = new System.Diagnostics.PerformanceCounter(".NET CLR Exceptions", "# of Exceps Thrown").RawValue,
        ["jit.methods"] = Registered("Compiled methods"),
        ["heap_in_use"] = GC.GetTotalMemory(false),
        ["allocated_by_main"] = Number(typeof(GC), "GetAllocatedBytesForCurrentThread"),
    };
}
