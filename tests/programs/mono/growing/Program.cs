// Collections that only grow, and their healthy twins, for .NET and Mono. The argument names a method.
// One thread changes all of a case's collections in turn, a few hundred times a second.
using System;
using System.Collections;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Threading;

class Item { }
class Session { }
class Ticket { }
class Receipt { }
class Visit { public readonly byte[] page = new byte[1000]; }
class Draft : Visit { }

class Archive
{
    public readonly Dictionary<int, Session> sessions = new Dictionary<int, Session>();
    public List<Visit> visits = new List<Visit>();
}

static class Shop
{
    const int Many = 1100;
    static int next;
    static readonly ManualResetEventSlim filled = new ManualResetEventSlim();

    static readonly List<Visit> visits = new List<Visit>();
    static readonly Archive archive = new Archive();
    static readonly ConcurrentDictionary<int, Ticket> tickets = new ConcurrentDictionary<int, Ticket>();
    static readonly ConcurrentQueue<Receipt> receipts = new ConcurrentQueue<Receipt>();
    static readonly ConcurrentBag<Item> bag = new ConcurrentBag<Item>();
    static readonly Queue<Item> queue = new Queue<Item>();
    static readonly Stack<Item> stack = new Stack<Item>();
    static readonly HashSet<string> names = new HashSet<string>();
    static readonly LinkedList<Item> linked = new LinkedList<Item>();
    static readonly SortedDictionary<int, Item> sorted = new SortedDictionary<int, Item>();
    static readonly List<byte[]> pages = new List<byte[]>();
    static readonly Hashtable table = new Hashtable();
    static readonly List<Draft> presized = new List<Draft>(100000);

    // It is ready once each collection has had many items, and the steps go on.
    static void Repeat(Action step, Action between = null)
    {
        for (next = 0; next < Many; next++)
            step();
        Park.Ready();
        for (; next < 20000; next++)
        {
            step();
            between?.Invoke();
            Thread.Sleep(3);
        }
    }

    public static void Leaks() => Repeat(() =>
    {
        visits.Add(new Visit());
        archive.sessions[next] = new Session();
        tickets[next] = new Ticket();
        receipts.Enqueue(new Receipt());
        bag.Add(new Item());
        queue.Enqueue(new Item());
        stack.Push(new Item());
        names.Add("name" + next);
        linked.AddLast(new Item());
        sorted[next] = new Item();
        table[next] = new Item();
    });

    // The collector need not move anything, so this moves the list itself before each collection.
    public static void LeaksAndMoves() => Repeat(() => archive.visits.Add(new Visit()), () =>
    {
        if (next % 20 != 0)
            return;
        archive.visits = new List<Visit>(archive.visits);
        GC.Collect();
    });

    static void FillVariable()
    {
        var drafts = new Stack<Draft>();
        while (drafts.Count < 20000)
        {
            drafts.Push(new Draft());
            if (drafts.Count == Many)
                filled.Set();
            if (drafts.Count > Many)
                Thread.Sleep(3);
        }
    }

    public static void IsHealthy()
    {
        new Thread(FillVariable) { IsBackground = true }.Start();
        filled.Wait();
        for (int i = 0; i < Many; i++)
            names.Add("steady" + i);
        Repeat(() =>
        {
            // A cache that evicts, a queue that is drained in bursts, and a batch that is refilled.
            archive.sessions[next] = new Session();
            archive.sessions.Remove(next - Many);
            receipts.Enqueue(new Receipt());
            while (next % 20 == 0 && receipts.Count > Many)
                receipts.TryDequeue(out _);
            visits.Add(new Visit());
            if (visits.Count > Many + 20)
                visits.RemoveRange(Many, 21);
            presized.Add(new Draft());
        });
    }

    // A few items, each of them large.
    public static void LeaksPages()
    {
        while (pages.Count < 1200)
        {
            pages.Add(new byte[80000]);
            if (pages.Count == 260)
                Park.Ready();
            if (pages.Count > 260)
                Thread.Sleep(40);
        }
    }

    public static void NearsItsLimit()
    {
        for (int i = 0; i < 1350; i++)
            pages.Add(new byte[40000]);
        Park.Ready();
        Park.Serve();
    }

    public static double sink;

    public static void GathersResults()
    {
        for (; next < 20000; next++)
        {
            visits.Add(new Visit());
            if (next == Many)
                Park.Ready();
            for (int i = 0; next > Many && i < 500000; i++)
                sink += Math.Sqrt(i);
        }
    }

    static void Main(string[] arguments) =>
        ((Action)Delegate.CreateDelegate(typeof(Action), typeof(Shop).GetMethod(arguments[0])))();
}
