using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

static partial class Case
{
    internal const MethodImplOptions AsWritten = MethodImplOptions.NoInlining | MethodImplOptions.NoOptimization;

    [Crashes, MethodImpl(AsWritten)]
    public static void FailsFast()
    {
        Environment.FailFast("balance 4111-secret"); // cause: FailsFast
    }

    [Crashes, MethodImpl(AsWritten)]
    public static void FreesTwice()
    {
        IntPtr block = malloc((IntPtr)48);
        Times(2, () => Release(block));
    }

    [MethodImpl(AsWritten)]
    static void Release(IntPtr block)
    {
        free(block); // cause: FreesTwice
    }

    delegate int Visitor(string path, IntPtr status, int kind);
    [DllImport("libc")] static extern int ftw(string folder, IntPtr visitor, int depth);

    [MethodImpl(AsWritten)]
    static IntPtr MakeVisitor(int result) =>
        Marshal.GetFunctionPointerForDelegate<Visitor>((path, status, kind) => result);

    [Crashes, MethodImpl(AsWritten)]
    public static void CallsCollectedDelegate()
    {
        IntPtr visitor = MakeVisitor(1);
        Times(3, () => { GC.Collect(); GC.WaitForPendingFinalizers(); });
        ftw(".", visitor, 1); // cause: CallsCollectedDelegate
    }

    [Crashes, MethodImpl(AsWritten)]
    public static void WritesWild()
    {
        memset((IntPtr)0x2340, 1, (IntPtr)1); // cause: WritesWild
    }

    [Crashes, MethodImpl(AsWritten)]
    public static unsafe void WritesWildByItself()
    {
        *(int*)0x7000000120 = 1; // cause: WritesWildByItself
    }

    [DllImport("libc")] static extern int atoi(IntPtr text);

    [Crashes]
    public static void ReadsWildOnAThread() => Start("parser", ParseWild).Join();

    [MethodImpl(AsWritten)]
    static void ParseWild()
    {
        atoi((IntPtr)0x5670); // cause: ReadsWildOnAThread
    }

    [MethodImpl(AsWritten)]
    static async Task Deliver(Dictionary<int, string> routes)
    {
        await Task.Yield();
        Console.WriteLine(routes[7]); // cause: ThrowsFromAsyncVoid
    }

    [Crashes]
    public static async void ThrowsFromAsyncVoid()
    {
        try { await Deliver(new Dictionary<int, string>()); }
        catch (Exception cause) { throw new InvalidOperationException("not delivered", cause); }
    }

    public static Timer timer;

    [MethodImpl(AsWritten)]
    static void Tick(object state)
    {
        Console.WriteLine(int.Parse((string)state)); // cause: ThrowsFromTimer
    }

    [Crashes]
    public static void ThrowsFromTimer() => timer = new Timer(Tick, "x", 1, Forever);

    static int Depth
    {
        [MethodImpl(AsWritten)]
        get => Depth + 1; // cause: RecursesInAProperty
    }

    [Crashes]
    public static void RecursesInAProperty() => Start("reader", () => Console.WriteLine(Depth), stack: 256 << 10).Join();

    [MethodImpl(AsWritten)] static int Parse(int level) => Term(level) + 1; // cause: RecursesInThree
    [MethodImpl(AsWritten)] static int Term(int level) => Factor(level) + 1;
    [MethodImpl(AsWritten)] static int Factor(int level) => Parse(level + 1) + 1;
    [MethodImpl(AsWritten)] static void Compile() => Console.WriteLine(Parse(0));

    [Crashes]
    public static void RecursesInThree() => Start("compiler", Compile, stack: 256 << 10).Join();

    static readonly Random dice = new Random(1);

    [MethodImpl(AsWritten)] static int Visit() => (dice.Next(2) == 0 ? Visit() : Enter()) + 1; // cause: RecursesAtRandom
    [MethodImpl(AsWritten)] static int Enter() => (dice.Next(2) == 0 ? Visit() : Enter()) + 1;
    [MethodImpl(AsWritten)] static void Crawl() => Console.WriteLine(Visit());

    [Crashes]
    public static void RecursesAtRandom() => Start("crawler", Crawl, stack: 256 << 10).Join();

    [MethodImpl(AsWritten)]
    static int Descend(int left) =>
        left > 0 ? Descend(left - 1) + 1 : throw new FormatException(); // cause: ThrowsDeepDown

    [Crashes]
    public static void ThrowsDeepDown() => Start("walker", () => Descend(3000), stack: 4 << 20).Join();

    static readonly Queue<Parcel> journal = new Queue<Parcel>();

    [Crashes]
    public static void FillsTheHeap() => Times(int.MaxValue, () => journal.Enqueue(new Parcel()));

    [Crashes, MethodImpl(AsWritten)]
    public static void AsksForTooMuch()
    {
        GC.KeepAlive(new long[200 << 20]); // cause: AsksForTooMuch
    }

    [Crashes, MethodImpl(AsWritten)]
    public static void StartsAThreadTooMany()
    {
        Start("first", () => { }).Join();
        LimitDescriptors(200);
        try { Times(200, () => attachments.Add(File.OpenRead("/dev/null"))); }
        catch (IOException) { }
        new Thread(() => { }).Start(); // cause: StartsAThreadTooMany
    }
}

class Parcel
{
    readonly byte[] contents = new byte[8000];
    public void OnChange(object sender, EventArgs arguments) => contents[0]++;
    public void Refresh(object state) => contents[0]++;
}
