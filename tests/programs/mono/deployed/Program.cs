// deployed [late]: a small service to publish and house in many ways. It runs on .NET too.
using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Deployed
{
    class Parcel { }

    class Label { }

    static class Program
    {
        const int Pages = 321;
        static readonly object orders = new object(), stock = new object();
        static readonly Store.Shelf shelf = new Store.Shelf(Pages);
        static readonly CountdownEvent holding = new CountdownEvent(2);

        [DllImport("libc")]
        static extern int pause();

        [MethodImpl(Park.NoInlining)]
        static void Take(object first, object second)
        {
            lock (first)
            {
                Park.Record();
                holding.Signal();
                // Not a timed or spinning wait: once the threads sleep, they are deadlocked.
                holding.Wait();
                lock (second) { }
            }
        }

        [MethodImpl(Park.NoInlining)]
        static void Carry()
        {
            var parcel = new Parcel();
            shelf.Visit(Park.Here);
            GC.KeepAlive(parcel);
        }

        [MethodImpl(Park.NoInlining)]
        static void Pause()
        {
            while (Park.Record() + pause() != 0) { }
        }

        // Precompiled, this stops in the binding of the call, and only the call holds its argument.
        [MethodImpl(Park.NoInlining)]
        static int Print() => Late.Printer.Print(7, new Label()) + 1;

        static void Main(string[] arguments)
        {
            Park.Start("carrier", Carry);
            Park.Start("paused", Pause);
            Park.Start("checkout", () => Take(orders, stock));
            Park.Start("restock", () => Take(stock, orders));
            if (arguments.Length > 0)
            {
                AppDomain.CurrentDomain.AssemblyResolve += (_, __) => Park.Here() == 0 ? null : typeof(Program).Assembly;
                Park.Start("late", () => Print());
            }
            Park.Ready();
            Park.Serve();
        }
    }
}
