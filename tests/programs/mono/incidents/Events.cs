// Threads that wait for each other's events, and healthy ones whose code looks much the same.
using System.Threading;

static partial class Case
{
    static readonly AutoResetEvent stockGate = new AutoResetEvent(true), tillGate = new AutoResetEvent(true);

    static void Sell(Barrier both)
    {
        stockGate.WaitOne();
        both.SignalAndWait();
        tillGate.WaitOne(); // cause: CrossesEvents
        tillGate.Set();
        stockGate.Set();
    }

    static void TakeBack(Barrier both)
    {
        tillGate.WaitOne();
        both.SignalAndWait();
        stockGate.WaitOne();
        stockGate.Set();
        tillGate.Set();
    }

    public static void CrossesEvents()
    {
        var both = new Barrier(2);
        Start("seller", () => Sell(both));
        Start("returns", () => TakeBack(both));
    }

    static readonly ManualResetEventSlim cacheIsWarm = new ManualResetEventSlim(), poolIsOpen = new ManualResetEventSlim();

    public static void AwaitsEachOthersStart()
    {
        Start("cache", () => { poolIsOpen.Wait(); cacheIsWarm.Set(); }); // cause: AwaitsEachOthersStart
        Start("pool", () => { cacheIsWarm.Wait(); poolIsOpen.Set(); });
    }

    static readonly AutoResetEvent hasInput = new AutoResetEvent(false), hasOutput = new AutoResetEvent(false);

    // Each stage would wake the next, and its own kind if there were more to do.
    public static void IdlesInStages()
    {
        Start("parser", () => { while (hasInput.WaitOne()) { hasOutput.Set(); hasInput.Set(); } });
        Start("writer", () => { while (hasOutput.WaitOne()) hasOutput.Set(); });
    }

    class Slot
    {
        readonly AutoResetEvent isFull = new AutoResetEvent(false), isEmpty = new AutoResetEvent(true);

        public void Put() { isEmpty.WaitOne(); isFull.Set(); }
        public void Take() { isFull.WaitOne(); isEmpty.Set(); }
    }

    public static void WaitsAtTwoQueues()
    {
        Slot ahead = new Slot(), behind = new Slot();
        Start("producer", () => { ahead.Put(); ahead.Put(); });
        Start("consumer", behind.Take);
    }
}
