// Incidents after public bug reports. Those that need more than Mono's libraries have are in
// tests/programs/samples.
using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;

// One finalizer waits for an event that nobody sets, so 4,000 dead objects stay.
static class BlockedFinalizer
{
    sealed class Session
    {
        static readonly ManualResetEventSlim flushed = new ManualResetEventSlim();
        ~Session() { flushed.Wait(); } // cause: BlockedFinalizer.Run
    }

    sealed class Frame
    {
        public static int Finalized;
        public byte[] Pixels = new byte[10000];
        ~Frame() { Finalized++; }
    }

    static void Drop(ThreadStart make)
    {
        Case.Start("maker", make).Join();
        GC.Collect();
        Case.Settle();
    }

    public static void Run()
    {
        Drop(() => new Session());
        Drop(() => { for (int i = 0; i < 4000; i++) new Frame(); });
    }
}

// Native code calls a function pointer whose delegate has been collected.
static class CollectedDelegate
{
    delegate int Compare(IntPtr a, IntPtr b);
    [DllImport("libc")] static extern void qsort(int[] items, IntPtr count, IntPtr size, IntPtr compare);

    [MethodImpl(MethodImplOptions.NoInlining)]
    static IntPtr Register(int sign) =>
        Marshal.GetFunctionPointerForDelegate(new Compare((a, b) => sign * (Marshal.ReadInt32(a) - Marshal.ReadInt32(b))));

    static void Sort(IntPtr compare) { qsort(new[] { 3, 1, 2 }, (IntPtr)3, (IntPtr)4, compare); } // cause: CollectedDelegate.Run

    [Crashes]
    public static void Run()
    {
        IntPtr compare = Register(1);
        for (int i = 0; i < 3; i++) { GC.Collect(); GC.WaitForPendingFinalizers(); }
        Sort(compare);
    }
}

static class FailFast
{
    static void Check(int sum) { if (sum != 0) Environment.FailFast("balance 4111-secret"); } // cause: FailFast.Run

    [Crashes]
    public static void Run() => ThreadPool.QueueUserWorkItem(_ => Check(7));
}

// A constructor throws, and the finalizer of the half-built object meets a null field.
static class FinalizerThrows
{
    sealed class Device
    {
        readonly Stream port;

        public Device(bool present)
        {
            if (!present) throw new IOException("no such device");
            port = new MemoryStream();
        }

        ~Device() { port.Dispose(); } // cause: FinalizerThrows.Run
    }

    [Crashes]
    public static void Run()
    {
        Case.Start("opener", () => { try { new Device(false); } catch (IOException) { } }).Join();
        GC.Collect();
    }
}

// Of three threads that look alike, one is a foreground thread.
static class ForegroundThread
{
    static void Pump() { foreach (Action work in new BlockingCollection<Action>().GetConsumingEnumerable()) work(); } // cause: ForegroundThread.Run

    [Returns, Busy]
    public static void Run()
    {
        foreach (string name in new[] { "reader", "flusher", "pinger" })
            Case.Start(name, Pump, isBackground: name != "flusher");
        Case.Start("herald", () => { Case.Settle(); Case.Say("READY"); });
    }
}

// A Lazy's factory blocks on async work, while every other worker queues for the Lazy.
static class LazyStarves
{
    static readonly Lazy<string> client = new Lazy<string>(Connect);
    static async Task<string> Discover() { await Task.Delay(1); return "endpoint"; }
    static string Connect() { return Discover().Result; } // cause: LazyStarves.Run
    static void Handle() { GC.KeepAlive(client.Value); }

    public static void Run() => Case.FillThePool(Handle);
}

// Each request links a token source to the application's token, and never disposes it.
static class LinkedTokens
{
    static readonly CancellationTokenSource stopping = new CancellationTokenSource();
    static void Handle() { CancellationTokenSource.CreateLinkedTokenSource(stopping.Token).Token.ThrowIfCancellationRequested(); }

    public static void Run() { for (int i = 0; i < 20000; i++) Handle(); }
}

// A healthy batch job, whose body takes one lock for a millisecond.
static class LockedParallelFor
{
    static readonly object gate = new object();

    [Returns]
    public static void Run()
    {
        Case.Say("READY");
        for (;;) Parallel.For(0, 200, i => { lock (gate) Thread.Sleep(1); });
    }
}

// Small survivors lie between big dead arrays in the large object heap.
static class LohFragments
{
    static readonly List<byte[]> thumbnails = new List<byte[]>(), pictures = new List<byte[]>();

    public static void Run()
    {
        for (int i = 0; i < 90; i++)
        {
            pictures.Add(new byte[1 << 20]);
            thumbnails.Add(new byte[90000]);
        }
        pictures.Clear();
        GC.Collect();
    }
}

// Threads have a burst of malloc each. A few small blocks keep glibc from giving the rest back.
static class MallocArenas
{
    static void Burst(bool leaks)
    {
        var blocks = new IntPtr[1000];
        for (int i = 0; i < blocks.Length; i++)
        {
            blocks[i] = Marshal.AllocHGlobal(32000);
            for (int at = 0; at < 32000; at += 4000) Marshal.WriteByte(blocks[i], at, 1);
            Marshal.AllocHGlobal(2000);
        }
        all.SignalAndWait();
        if (!leaks) foreach (IntPtr block in blocks) Marshal.FreeHGlobal(block);
    }

    static readonly Barrier all = new Barrier(4);

    static void Bursts(bool leaks)
    {
        var done = new CountdownEvent(4);
        for (int i = 0; i < 4; i++)
            Case.Start("burst", () => { Burst(leaks); done.Signal(); Thread.Sleep(-1); });
        done.Wait();
    }

    public static void Run() => Bursts(false);
    public static void Leak() => Bursts(true);
}

static class NativeFault
{
    [DllImport("libc")] static extern IntPtr strlen(IntPtr text);
    static long Measure(IntPtr text) { return (long)strlen(text); } // cause: NativeFault.Run

    [Crashes]
    public static void Run() { Console.WriteLine(Measure((IntPtr)0x10)); }
}

// A static list grows until an unrelated allocation fails.
static class OomLimit
{
    sealed class Upload { public byte[] Body = new byte[20000]; }

    static readonly List<Upload> history = new List<Upload>();

    [Crashes]
    public static void Run()
    {
        for (;;)
        {
            for (int i = 0; i < 50; i++) history.Add(new Upload());
            GC.KeepAlive(new byte[4 << 20]);
        }
    }
}

// A pattern with nested repeats backtracks without end.
static class RegexSpin
{
    [MethodImpl(Case.AsWritten)]
    static bool Validate(string title, RegexOptions options) { return Regex.IsMatch(title, @"^(\w+\s?)+$", options); } // cause: RegexSpin.Run, RegexSpin.Compiled

    static void Start(RegexOptions options)
    {
        Validate("w", options);
        Case.Spin("starter", () => ThreadPool.QueueUserWorkItem(_ => Validate(new string('w', 60) + "!", options)));
    }

    [Busy] public static void Run() => Start(RegexOptions.None);
    [Busy] public static void Compiled() => Start(RegexOptions.Compiled);
}

// Disposing a token's registration under a lock waits for the callback, which wants that lock.
static class RegistrationDeadlock
{
    static readonly object waiters = new object();

    public static void Run()
    {
        var source = new CancellationTokenSource();
        ManualResetEventSlim locked = new ManualResetEventSlim(), called = new ManualResetEventSlim();
        var registration = source.Token.Register(() => { called.Set(); lock (waiters) { } });
        Case.Start("enter", () => { lock (waiters) { locked.Set(); called.Wait(); registration.Dispose(); } }); // cause: RegistrationDeadlock.Run
        Case.Start("cancel", () => { locked.Wait(); source.Cancel(); });
    }
}

static class StackOverflow
{
    [MethodImpl(Case.AsWritten)] static int Resolve(string key) { return Expand(key) + 1; } // cause: StackOverflow.Run
    [MethodImpl(Case.AsWritten)] static int Expand(string key) { return Resolve(key) + 1; }
    static void Load() { Console.WriteLine(Resolve("path")); }

    [Crashes]
    public static void Run() => Case.Start("resolver", Load, stack: 256 << 10).Join();
}

// Few wide frames overflow a stack, and many small ones need not.
static class StackOverflowWide
{
    static unsafe int Walk(int depth)
    {
        byte* scratch = stackalloc byte[65536];
        scratch[depth] = 1;
        return Walk(depth + 1) + scratch[depth]; // cause: StackOverflowWide.Run
    }

    static int Parse(int depth) { if (depth == 12000) throw new FormatException("unclosed bracket"); return Parse(depth + 1) + 1; } // cause: StackOverflowWide.Deep

    [Crashes] public static void Run() => Case.Start("walker", () => Walk(0), stack: 1536 << 10).Join();
    [Crashes] public static void Deep() => Case.Start("parser", () => Parse(0), stack: 8 << 20).Join();
}

// A static constructor blocks on an async method, whose rest needs the same class.
static class StaticCtorTask
{
    static readonly ManualResetEventSlim isAwaited = new ManualResetEventSlim();
    static readonly TaskCompletionSource<int> file = new TaskCompletionSource<int>();

    static Task<int> Awaited(Task<int> task) { isAwaited.Set(); return task; }

    static class Settings
    {
        public static readonly int Port;
        static Settings() { Port = Awaited(Load()).Result; } // cause: StaticCtorTask.Run
        static async Task<int> Load() { await file.Task; return Parse("80"); }
        static int Parse(string text) { return int.Parse(text) + Port; }
    }

    [MethodImpl(Case.AsWritten)]
    static void Use() { Console.WriteLine(Settings.Port); }

    [Returns]
    public static void Run()
    {
        Case.Start("herald", () =>
        {
            isAwaited.Wait();
            ThreadPool.QueueUserWorkItem(_ => file.SetResult(0));
            Case.Settle();
            Case.Say("READY");
        });
        Use();
    }
}

// Leaked streams use up the descriptors, so Thread.Start fails although the heap is tiny.
static class ThreadStartOom
{
    static readonly List<FileStream> logs = new List<FileStream>();

    [Crashes]
    public static void Run()
    {
        try { throw new IOException("load what a trace needs"); } catch (IOException e) { GC.KeepAlive(e.ToString()); }
        Case.LimitDescriptors(200);
        try { while (true) logs.Add(new FileStream("/dev/null", FileMode.Open, FileAccess.Read)); }
        catch (IOException) { }
        new Thread(() => { }).Start(); // cause: ThreadStartOom.Run
    }
}

// Two threads take two locks in opposite orders.
static class UnseenDeadlocks
{
    static readonly SemaphoreSlim[] semaphores = { new SemaphoreSlim(1, 1), new SemaphoreSlim(1, 1) };
    static readonly SpinLock[] spinLocks = { new SpinLock(true), new SpinLock(true) };
    static readonly Barrier both = new Barrier(2);

    [MethodImpl(Case.AsWritten)]
    static void Take(bool spins, int i)
    {
        bool taken = false;
        if (spins) spinLocks[i].Enter(ref taken); else semaphores[i].Wait(); // cause: UnseenDeadlocks.Semaphore, UnseenDeadlocks.Spin
    }

    static void Cross(bool spins)
    {
        var crossing = new CountdownEvent(2);
        Thread[] threads = Array.ConvertAll(new[] { 0, 1 }, i =>
            Case.Start("crosser", () => { Take(spins, i); both.SignalAndWait(); crossing.Signal(); Take(spins, 1 - i); }));
        crossing.Wait();
        // A spinning thread begins to nap only once it is well within its wait.
        foreach (Thread thread in threads)
        {
            for (int naps = 0; naps < 5; Thread.Sleep(10))
                naps += (thread.ThreadState & ThreadState.WaitSleepJoin) != 0 ? 1 : 0;
        }
    }

    public static void Semaphore() => Cross(false);
    [Busy] public static void Spin() => Cross(true);
}
