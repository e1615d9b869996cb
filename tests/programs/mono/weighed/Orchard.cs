using System;
using System.Diagnostics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

#pragma warning disable CS0649 // The fields only give the types their sizes.

namespace Weighed
{
    class Apple { public long a, b, c, d; }
    class Onion { public long a, b, c, d, e, f, g, h, i, j; }
    class Crate<T> { public T content; }
    struct Seed { public long a, b; }

    /// <summary>Each method allocates one type. Every answer is in bytes, as the runtime counted them.</summary>
    static class Orchard
    {
        const int Megabyte = 1 << 20;
        internal static object kept;
        static uint random = 1;
        static volatile bool isGrowing;
        static Thread[] growers;
        static long grown;

        [StructLayout(LayoutKind.Sequential)]
        struct Time { public long seconds, nanoseconds; }

        [DllImport("libc")]
        static extern int clock_gettime(int clock, out Time time);

        static long CpuNanoseconds()
        {
            const int OfProcess = 2;
            clock_gettime(OfProcess, out Time time);
            return time.seconds * 1000000000 + time.nanoseconds;
        }

        static long Counted => GC.GetAllocatedBytesForCurrentThread();

        [MethodImpl(Park.NoInlining)]
        static void Apples(int count) { while (count-- > 0) kept = new Apple(); }

        [MethodImpl(Park.NoInlining)]
        static void Onions(int count) { while (count-- > 0) kept = new Onion(); }

        [MethodImpl(Park.NoInlining)]
        static void Crates(int count) { while (count-- > 0) kept = new Crate<Apple>(); }

        [MethodImpl(Park.NoInlining)]
        static void Labels(int count) { while (count-- > 0) kept = new string('x', 40); }

        [MethodImpl(Park.NoInlining)]
        static void Baskets(int count) { while (count-- > 0) kept = new Apple[20]; }

        [MethodImpl(Park.NoInlining)]
        static void Packets(int count) { while (count-- > 0) kept = new Seed[300]; }

        [MethodImpl(Park.NoInlining)]
        static void Grids(int count) { while (count-- > 0) kept = new int[6, 6]; }

        [MethodImpl(Park.NoInlining)]
        static void Boxes(int count) { while (count-- > 0) kept = new Seed(); }

        [MethodImpl(Park.NoInlining)]
        static void Barrels(int count) { while (count-- > 0) kept = new long[25000]; }

        [MethodImpl(Park.NoInlining)]
        static void Banners(int count) { while (count-- > 0) kept = new string('x', 60000); }

        [MethodImpl(Park.NoInlining)]
        static void Think(long steps) { while (steps-- > 0) random = random * 1664525 + 1013904223; }

        [MethodImpl(Park.NoInlining)]
        static void PickApples(int count, long steps) { while (count-- > 0) { kept = new Apple(); if (steps > 0) Think(steps); } }

        [MethodImpl(Park.NoInlining)]
        static void PickOnions(int count, long steps) { while (count-- > 0) { kept = new Onion(); Think(steps); } }

        [MethodImpl(Park.NoInlining)]
        static void PickSeeds(int count, long steps) { while (count-- > 0) { kept = new Seed[300]; Think(steps); } }

        [MethodImpl(Park.NoInlining)]
        static void FillBarrel(long steps) { Think(steps); kept = new long[25000]; }

        static int Around(int mean)
        {
            Think(1);
            return mean / 2 + (int)((random >> 8) % mean);
        }

        static void Everything()
        {
            Apples(Around(2000));
            Crates(Around(4000));
            Labels(Around(1000));
            Baskets(Around(500));
            Packets(Around(20));
            Grids(Around(500));
            Boxes(Around(3000));
            Barrels(1);
            Banners(1);
        }

        /// <summary>Four methods take turns. For each byte, that of onions computes three times as much as
        /// the others, or else it alone computes.</summary>
        static string Mix(bool isEven, long steps)
        {
            long[] bytes = new long[4];
            long began = CpuNanoseconds();
            var watch = Stopwatch.StartNew();
            for (int round = 0; round < 100; round++)
            {
                for (int part = 0; part < bytes.Length; part++)
                {
                    long before = Counted;
                    long each = isEven ? steps : 0;
                    if (part == 0) PickApples(Around(10000), each);
                    if (part == 1) PickOnions(Around(2500), 6 * steps);
                    if (part == 2) PickSeeds(Around(30), 100 * each);
                    if (part == 3 && round % 2 == 0) FillBarrel(4000 * each);
                    bytes[part] += Counted - before;
                }
            }
            return $"{CpuNanoseconds() - began} {watch.Elapsed.Ticks * 100} {string.Join(" ", bytes)}";
        }

        static void Grow()
        {
            while (isGrowing)
            {
                Onions(Around(500));
                Thread.Sleep(1);
            }
            Interlocked.Add(ref grown, Counted);
        }

        public static string Do(string what, long amount)
        {
            long before = Counted;
            switch (what)
            {
            case "apples":
                while (Counted - before < amount * Megabyte)
                    Apples(1000);
                break;
            case "everything":
                while (amount-- > 0)
                {
                    Everything();
                    Thread.Sleep(1);
                }
                break;
            case "think":
                Think(amount);
                break;
            case "mix":
                return Mix(true, amount);
            case "loops":
                return Mix(false, amount);
            case "grow":
                isGrowing = true;
                growers = new Thread[amount];
                for (int i = 0; i < amount; i++)
                    (growers[i] = new Thread(Grow) { Name = "grower", IsBackground = true }).Start();
                break;
            case "harvest":
                isGrowing = false;
                foreach (Thread grower in growers)
                    grower.Join();
                return Interlocked.Exchange(ref grown, 0).ToString();
            case "flash":
                while (amount-- > 0)
                {
                    var thread = new Thread(() => { Onions(1000); Thread.Sleep(1); });
                    thread.Start();
                    thread.Join();
                }
                break;
            case "counted":
                return Counted.ToString();
            }
            return (Counted - before).ToString();
        }
    }
}
