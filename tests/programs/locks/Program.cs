// System.Threading.Lock. A comment such as "@mixed-a" marks the line where that thread stays.
using System;
using System.Threading;

static class Program
{
    static readonly Lock orders = new(), stock = new(), prices = new();
    static readonly object audit = new();
    static readonly Barrier turn = new(5);

    static void Pause()
    {
        Park.Record();
        turn.SignalAndWait();
    }

    static void Main()
    {
        Park.Start("pair-a", () => { using (orders.EnterScope()) { Pause(); using (stock.EnterScope()) { } } }); // @pair-a
        Park.Start("pair-b", () => { stock.Enter(); Pause(); orders.Enter(); stock.Exit(); }); // @pair-b
        Park.Start("mixed-a", () => { using (prices.EnterScope()) { Pause(); lock (audit) { } } }); // @mixed-a
        Park.Start("mixed-b", () => { lock (audit) { Pause(); using (prices.EnterScope()) { } } }); // @mixed-b
        Park.Start("timed", () => { Pause(); Console.WriteLine(prices.TryEnter(TimeSpan.FromHours(1))); }); // @timed
        Park.Ready();
        Park.Serve();
    }
}
