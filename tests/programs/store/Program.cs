// A small shop whose heap has known answers, for the recipes of docs/recipes.md. Mono runs it too.
using System;
using System.Collections.Generic;
using System.IO;
using System.Runtime.CompilerServices;
using System.Threading;

namespace Shop
{
    enum Status { Open, Paid, Failed }

    class Customer
    {
        public string Name;
    }

    class Order
    {
        public int Id;
        public Status Status;
        public Customer Customer;
    }

    class Session
    {
        public byte[] Buffer;
    }

    class Receipt
    {
    }

    class Upload : MemoryStream
    {
    }

    class Screen
    {
        public void OnPrice() { }
    }

    class Auditor
    {
        public void OnPrice() { }
        public void OnClosed() { }
    }

    class Prices
    {
        public event Action Changed;
        public event Action Closed;

        public void Raise()
        {
            Changed();
            Closed();
        }
    }

    static class Store
    {
        public static Dictionary<string, Order> Cache = new Dictionary<string, Order>();
        public static List<Session> Sessions = new List<Session>();
        public static List<Order> Sparse = new List<Order>(50000);
        public static List<string> Notes = new List<string>();
        public static List<object> Kept = new List<object>();
        public static Prices Prices = new Prices();
        public static event Action Opened;
        public static Receipt Latest;
        public static int Hits = 42;

        public static void Open() => Opened();
    }

    static class Program
    {
        static readonly object gate = new object();

        static void Tick(object state) { }

        static void Fill()
        {
            var ada = new Customer { Name = "Ada" };
            var bob = new Customer { Name = "Bob" };
            for (int id = 0; id < 1500; id++)
            {
                string prefix = id < 900 ? "user:" : id < 1400 ? "cart:" : "price:";
                Store.Cache[prefix + id] = new Order
                {
                    Id = id,
                    Status = id % 100 == 0 ? Status.Failed : Status.Paid,
                    Customer = id < 3 ? ada : bob,
                };
            }
            Store.Sparse.Add(Store.Cache["user:0"]);
            for (int megabytes = 1; megabytes <= 3; megabytes++)
                Store.Sessions.Add(new Session { Buffer = new byte[megabytes << 20] });
            Store.Notes.Add(new string('x', 300000));
            Store.Notes.Add(new string('y', 200000));
            for (int i = 0; i < 400; i++)
                Store.Notes.Add(new string('z', 50));
            for (int i = 0; i < 120; i++)
                Store.Prices.Changed += new Screen().OnPrice;
            var auditor = new Auditor();
            Store.Prices.Changed += auditor.OnPrice;
            Store.Opened += auditor.OnPrice;
            Store.Prices.Closed += auditor.OnClosed;
            Store.Prices.Closed += auditor.OnClosed;
            for (int i = 0; i < 7; i++)
            {
                Store.Kept.Add(new Timer(Tick, null, 3600000, 3600000));
                Store.Kept.Add(new Upload());
                Store.Kept.Add(new TimeoutException(i < 5 ? "the bank is slow" : "the depot is slow"));
            }
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Checkout()
        {
            lock (gate)
                Store.Hits++;
        }

        // Mono takes whatever is left on a stack for a root, so these stacks fit no later thread.
        static void RunApart(ThreadStart body, int megabytes)
        {
            var thread = new Thread(body, megabytes << 20);
            thread.Start();
            thread.Join();
        }

        static void Main()
        {
            RunApart(Fill, 16);
            RunApart(() => { GC.Collect(); GC.Collect(); }, 20);
            Monitor.Enter(gate);
            for (int i = 0; i < 3; i++)
            {
                var clerk = new Thread(Checkout) { Name = "clerk", IsBackground = true };
                clerk.Start();
                while ((clerk.ThreadState & ThreadState.WaitSleepJoin) == 0)
                    Thread.Yield();
            }
            Store.Latest = new Receipt();
            Park.Ready();
            Park.Serve(request =>
            {
                if (request == "clear")
                {
                    Store.Cache.Clear();
                    GC.Collect();
                }
                return request;
            });
        }
    }
}
