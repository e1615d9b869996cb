using System;

namespace Rewire
{
    class Scrap { public object Item; public long Number; }
    /// <summary>Each is made just after a pinned array of Tock, and neither ever dies.</summary>
    class Tick { public Tick Previous; public Tock[] Tock; }
    struct Tock { }

    /// <summary>Objects that come and go, and two kinds that only come.</summary>
    static class Churn
    {
        // Some scraps live long enough to be promoted.
        static readonly Scrap[] recent = new Scrap[512];
        static readonly Bulk[][] bulk = new Bulk[8][];
        static Tick last;
        static long scraps;
        public static int Ticks;

        public static void Allocate(int count)
        {
            for (int i = 0; i < count; i++, scraps++)
            {
                var scrap = new Scrap { Item = scraps % 4 == 0 ? new byte[scraps % 509] : null, Number = scraps };
                recent[scraps % 256 == 0 ? 1 + scraps / 256 % (recent.Length - 1) : 0] = scrap;
            }
        }

        /// <summary>These go into the free space of old ranges, with no collection.</summary>
        public static void AllocateBulk(Random chance, bool isLarge)
        {
            Bulk[] array = isLarge ? new Bulk[Old.LargeLength + chance.Next(2000)] : Old.Pinned<Bulk>(1 + chance.Next(100));
            array[chance.Next(array.Length)].Item = new Scrap();
            bulk[chance.Next(bulk.Length)] = array;
        }

        public static void Tick()
        {
            Tock[] tock = Old.Pinned<Tock>(1);
            last = new Tick { Previous = last, Tock = tock };
            Ticks++;
        }
    }
}
