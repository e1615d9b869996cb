using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Heap;

class Order
{
    public Customer Customer;
    public Line First;
    public string Note;
    public long Id;
}

class Line
{
    public Line Next;
    public long Quantity;
}

class Customer
{
    public Customer Referrer;
    public long Id;
}

class Link
{
    public Link Next;
}

class Leak
{
    public byte[] Payload = new byte[100];
}

/// <summary>heap [OBJECTS]: a heap of about that many objects, and one of everything that is hard to walk.</summary>
static class Program
{
    const int ObjectsPerOrder = 5, OrdersPerPage = 1000, OrdersPerCustomer = 10, ChainLength = 5000;

    static Order[][] pages;
    static Link chain;
    static readonly List<Leak> leaks = new();

    public static string AddressOf(object value) => $"0x{Unsafe.As<object, nuint>(ref value):x}";

    /// <summary>Each order has a note and three lines, and shares a customer with its neighbours.</summary>
    [MethodImpl(Park.Optimized)]
    static int MakeOrders(long objects)
    {
        pages = new Order[Math.Max(objects / ObjectsPerOrder / OrdersPerPage, 1)][];
        Customer customer = null;
        for (int page = 0, id = 0; page < pages.Length; page++)
        {
            // A large heap takes longer to make than the harness waits in silence.
            if (page % 1000 == 999)
                Console.WriteLine("working");
            pages[page] = new Order[OrdersPerPage];
            for (int i = 0; i < OrdersPerPage; i++, id++)
            {
                if (id % OrdersPerCustomer == 0)
                    customer = new Customer { Id = id, Referrer = i > 0 ? customer : null };
                pages[page][i] = new Order
                {
                    Id = id,
                    Customer = customer,
                    Note = "order " + id.ToString(),
                    First = new Line { Next = new Line { Next = new Line() } },
                };
            }
        }
        return pages.Length * OrdersPerPage;
    }

    [MethodImpl(Park.NoInlining)]
    static void MakeChain()
    {
        for (int i = 0; i < ChainLength; i++)
            chain = new Link { Next = chain };
    }

    [MethodImpl(Park.NoInlining)]
    static string EndOfChain()
    {
        Link link = chain;
        while (link.Next != null)
            link = link.Next;
        return AddressOf(link);
    }

    static unsafe string Answer(string request)
    {
        string[] words = request.Split(' ');
        switch (words[0])
        {
            case "leak":
                leaks.AddRange(Enumerable.Range(0, int.Parse(words[1])).Select(_ => new Leak()));
                return "done";
            case "leak-native":
                nuint size = nuint.Parse(words[1]);
                NativeMemory.Fill(NativeMemory.Alloc(size), size, 1);
                return "done";
            case "end-of-chain":
                return EndOfChain();
            case "churn":
                Churn.Start();
                return "done";
            case "shared":
                return AddressOf(Shapes.Shared);
            case "collect-for-ever":
                new Thread(() =>
                {
                    while (true)
                        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
                }) { IsBackground = true }.Start();
                return "done";
            case "collecting":
                Damage.PretendToCollect(words[1] == "on");
                return "done";
            case "damage":
                return Damage.Do(words[1]);
            default:
                throw new ArgumentException(request);
        }
    }

    static void Main(string[] args)
    {
        long objects = args.Length > 0 ? long.Parse(args[0]) : 20_000;
        int orders = MakeOrders(objects);
        MakeChain();
        Shapes.Make();
        // Two collections of gen1 also bring everything to gen2, and much sooner.
        for (int i = 0; i < 2; i++)
            GC.Collect(objects > 20_000_000 ? 1 : 2, GCCollectionMode.Forced, blocking: true, compacting: true);
        Shapes.MakeYoung();
        Park.Ready(new
        {
            server = GCSettings.IsServerGC,
            counts = new Dictionary<string, int>
            {
                ["Heap.Order"] = orders,
                ["Heap.Line"] = 3 * orders,
                ["Heap.Customer"] = orders / OrdersPerCustomer,
                ["Heap.Link"] = ChainLength,
                ["Heap.Collectible"] = 2,
            },
        });
        Park.Serve(Answer);
    }
}

/// <summary>Threads that allocate in every heap, and so keep the collector at work.</summary>
static class Churn
{
    static readonly object[] survivors = new object[20_000];

    static void Allocate()
    {
        var random = new Random(1);
        for (long i = 1; ; i++)
        {
            survivors[random.Next(survivors.Length)] = (i % 4) switch
            {
                _ when i % 5000 == 0 => new object[20_000],
                0 => new Line[random.Next(40)],
                1 => new string('x', random.Next(100)),
                2 => new byte[random.Next(300)],
                _ => new Leak(),
            };
            if (i % 200_000 == 0)
                GC.Collect(2, GCCollectionMode.Forced, blocking: i % 400_000 == 0, compacting: i % 400_000 == 0);
            if (i % 20_000 == 0)
            {
                var brief = new Thread(() => survivors[0] = new Leak());
                brief.Start();
                brief.Join();
            }
        }
    }

    public static void Start()
    {
        for (int i = 0; i < 2; i++)
            new Thread(Allocate) { IsBackground = true }.Start();
    }
}
