// A sweep leaves holes in SGen's lists of blocks and large objects, and the next minor collection
// closes them. The program waits between the two, and then adds to both lists.
using System;
using System.Threading;

class Link { public object Next; public long A = 1, B = 2, C = 3, D = 4; }
class Newcomer { public object Next; }
enum Crate : long { }

static class Program
{
    const int Newcomers = 20000, Crates = 20;
    static object kept, dropped;

    static void Build()
    {
        for (int round = 0; round < 10; round++)
        {
            for (int i = 0; i < 10000; i++)
                dropped = new object[] { dropped, i % 100 == 0 ? new long[2000] : null };
            GC.Collect(0);
            for (int i = 0; i < 30000; i++)
                kept = new Link { Next = kept };
            kept = new object[] { kept, new long[2000] };
            GC.Collect(0);
        }
        dropped = null;
    }

    static void Add()
    {
        GC.Collect(0);
        for (int i = 0; i < Newcomers; i++)
            kept = new Newcomer { Next = kept };
        for (int i = 0; i < Crates; i++)
            kept = new object[] { kept, new Crate[2000] };
        GC.Collect(0);
    }

    static void Main()
    {
        // So that no stale word of a stack holds what is dropped.
        var thread = new Thread(Build);
        thread.Start();
        thread.Join();
        GC.Collect();
        Park.Ready();
        Park.Serve(_ =>
        {
            int before = GC.CollectionCount(1);
            Add();
            return $"{{\"full\": {GC.CollectionCount(1) - before}}}";
        });
    }
}
