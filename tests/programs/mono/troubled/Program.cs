// troubled [deadlock] [leak] [starve] [convoy]: a service with those faults. It runs on .NET too.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Shop
{
    class Cache
    {
        public readonly List<byte[]> Pages = new List<byte[]>();
    }

    static class Program
    {
        const string Secret = "card 4111-secret";
        static readonly object orders = new object(), stock = new object();
        static readonly Cache cache = new Cache();
        static readonly List<object> kept = new List<object>();
        static readonly SemaphoreSlim connections = new SemaphoreSlim(0);

        static void Take(object first, object second, Barrier both)
        {
            lock (first)
            {
                Park.Record();
                both.SignalAndWait();
                lock (second) { }
            }
        }

        [MethodImpl(Park.NoInlining)]
        static void Charge() => throw new InvalidOperationException(Secret, new FormatException(Secret));

        static void Fail(Action<Exception> handle)
        {
            try
            {
                Charge();
            }
            catch (InvalidOperationException exception)
            {
                handle(exception);
            }
        }

        static async Task Query() => await connections.WaitAsync();

        static void Starve()
        {
            int workers = Math.Max(2, Environment.ProcessorCount); // one blocked worker proves nothing
            ThreadPool.SetMinThreads(workers, workers);
            ThreadPool.SetMaxThreads(workers, workers);
            Park.Expect(workers);
            for (int i = 0; i < workers + 50; i++)
                ThreadPool.QueueUserWorkItem(_ => Task.Delay(Park.Record() - 1).Wait());
        }

        static void Convoy()
        {
            var taken = new ManualResetEventSlim();
            Park.Start("exporter", () => { lock (orders) { taken.Set(); Park.Here(); } });
            taken.Wait();
            for (int i = 0; i < 5; i++)
                Park.Start("request", () => { Park.Record(); lock (orders) { } });
        }

        static void Main(string[] faults)
        {
            for (int i = 0; i < 3; i++)
                kept.Add(Query());
            for (int i = 0; i < 7; i++)
                Fail(kept.Add);
            kept.Add(new TimeoutException("never thrown"));
            kept.AddRange(Enumerable.Range(0, 1000).Select(_ => new string(Secret.ToCharArray())));
            Park.Start("</pre><img src=x>\x1b[1m", () => Fail(_ => Park.Here()));

            if (faults.Contains("deadlock"))
            {
                var both = new Barrier(2);
                Park.Start("checkout", () => Take(orders, stock, both));
                Park.Start("restock", () => Take(stock, orders, both));
            }
            if (faults.Contains("leak"))
            {
                // On a thread that ends, so that no stack still refers into the cache.
                var filler = new Thread(() => cache.Pages.AddRange(Enumerable.Range(0, 2000).Select(_ => new byte[10000])));
                filler.Start();
                filler.Join();
            }
            if (faults.Contains("convoy"))
                Convoy();
            if (faults.Contains("starve"))
                Starve();
            Park.Ready();
            Park.Serve();
        }
    }
}
