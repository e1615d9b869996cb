// Two threads take two locks in opposite orders, and nothing else happens.
using System.Threading;

static class Program
{
    static readonly object a = new object(), b = new object();
    static readonly Barrier both = new Barrier(2);

    static void Take(object first, object second)
    {
        lock (first)
        {
            both.SignalAndWait();
            Park.Record();
            lock (second) { }
        }
    }

    static void Main()
    {
        Park.Start("ab", () => Take(a, b));
        Park.Start("ba", () => Take(b, a));
        Park.Ready();
        Park.Serve();
    }
}
