using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Threading;

namespace Hoarding
{
    class Product
    {
        public string Name;
        public byte[] Picture = new byte[200];

        public Product(int number) => Name = "product " + number.ToString("D9");
    }

    class Policy
    {
        readonly long[] tiers = new long[16];

        public Policy(Settings settings) => settings.Changed += () => tiers[0]++;
    }

    class Settings
    {
        public event Action Changed;

        public void Raise() => Changed?.Invoke();
    }

    class Visit
    {
        public long Time = 1;
    }

    class Session
    {
        public readonly List<Visit> history = new List<Visit> { new Visit() };
    }

    class Link
    {
        public Link Next;
        public byte[] Load = new byte[100];
    }

    class Shop
    {
        public readonly ConcurrentDictionary<int, Product> catalog =
            new ConcurrentDictionary<int, Product>(1, 40009);
        public readonly List<Session> sessions = new List<Session>();
        public readonly Settings settings = new Settings();
        public readonly Queue<Product> recent = new Queue<Product>();
        public Link chain;
        public byte[] buffer = new byte[0];
    }

    /// <summary>A shop with steady bulk, which leaks in the way that each request, "NAME COUNT", names.</summary>
    static class Program
    {
        const int Products = 30000, Sessions = 300, Recent = 2000;

        static readonly Shop shop = new Shop();
        static readonly List<string> log = new List<string>();
        public static object shortcut;
        static int made;

        static void Main()
        {
            Apart(() =>
            {
                while (made < Products)
                    shop.catalog[made] = new Product(made++);
                for (int i = 0; i < Sessions; i++)
                    shop.sessions.Add(new Session());
                for (int i = 0; i < Recent; i++)
                    shop.recent.Enqueue(new Product(i));
            });
            GC.Collect();
            Park.Ready();
            Park.Serve(request =>
            {
                string[] words = request.Split(' ');
                Apart(() => Do(words[0], int.Parse(words[1])));
                return "done";
            });
        }

        /// <summary>Leaves nothing on a stack, which Mono scans conservatively.</summary>
        static void Apart(ThreadStart job)
        {
            var thread = new Thread(job);
            thread.Start();
            thread.Join();
        }

        static void Do(string name, int count)
        {
            if (name == "buffer")
                shop.buffer = new byte[shop.buffer.Length + count];
            else if (name == "shortcut")
                shortcut = count > 0 ? shop.catalog : null;
            else if (name == "busy")
                new Thread(Bustle) { IsBackground = true }.Start();
            else
                for (int i = 0; i < count; i++)
                    Once(name, i);
        }

        static void Once(string name, int i)
        {
            switch (name)
            {
                case "catalog": shop.catalog[made] = new Product(made++); break;
                case "event": new Policy(shop.settings); break;
                case "history": shop.sessions[i % Sessions].history.Add(new Visit()); break;
                case "sessions": shop.sessions.Add(new Session()); break;
                case "chain": shop.chain = new Link { Next = shop.chain }; break;
                case "log": log.Add(new string('x', 100)); break;
                case "churn": shop.catalog[i % Products] = new Product(i); break;
                default: throw new ArgumentException(name);
            }
        }

        /// <summary>Healthy work: each new product takes the place of an old one.</summary>
        static void Bustle()
        {
            for (int i = 0; ; i++)
            {
                shop.recent.Enqueue(new Product(i));
                shop.recent.Dequeue();
                if (i % 10 == 0)
                    Thread.Sleep(2);
            }
        }
    }
}
