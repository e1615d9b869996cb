using System;
using System.Linq;
using System.Runtime.InteropServices;
using System.Threading;

namespace Harried
{
    class Keepsake
    {
    }

    /// <summary>Idles until it is told to work under a load of signals and short-lived threads.</summary>
    static class Program
    {
        [DllImport("load")] static extern int load_signal();
        [DllImport("load")] static extern int load_start_receiver();
        [DllImport("load")] static extern void load_start();
        [DllImport("load")] static extern void load_finish();
        [DllImport("load")] static extern long load_sent();
        [DllImport("load")] static extern long load_received();
        [DllImport("load")] static extern long load_balance();
        [DllImport("load")] static extern void load_start_heart();
        [DllImport("load")] static extern long load_beats();
        [DllImport("load")] static extern long load_longest_gap_us();
        [DllImport("load")] static extern int load_enter_vfork();
        [DllImport("load")] static extern void load_leave_vfork();

        static Keepsake[] keepsakes;
        static Thread worker;
        static volatile bool finishing;
        static long rounds, total;

        static void Main()
        {
            keepsakes = new Keepsake[100];
            for (int i = 0; i < keepsakes.Length; i++)
                keepsakes[i] = new Keepsake();
            Console.WriteLine($"READY {{\"receiver\": {load_start_receiver()}, \"signal\": {load_signal()}}}");
            Park.Serve(request => Answer(request).ToString());
        }

        static object Answer(string request)
        {
            switch (request)
            {
                case "work":
                    load_start();
                    (worker = new Thread(Work)).Start();
                    return "done";
                case "finish":
                    finishing = true;
                    worker.Join();
                    load_finish();
                    return $"{rounds} {total}";
                case "rounds":
                    return Interlocked.Read(ref rounds);
                case "signals":
                    return $"{load_sent()} {load_received()} {load_balance()}";
                case "start heart":
                    load_start_heart();
                    return "done";
                case "beats":
                    return load_beats();
                case "longest gap":
                    return load_longest_gap_us();
                case "enter vfork":
                    return load_enter_vfork();
                case "leave vfork":
                    load_leave_vfork();
                    return "done";
                default:
                    return request;
            }
        }

        /// <summary>Round n adds n squared, by way of a new thread, the heap and now and then a collection.</summary>
        static void Work()
        {
            while (!finishing)
            {
                long n = Interlocked.Increment(ref rounds);
                var thread = new Thread(() =>
                {
                    object[] boxes = Enumerable.Range(0, 100).Select(_ => (object)(n * n)).ToArray();
                    if (n % 16 == 0)
                        GC.Collect(0);
                    total += boxes.Sum(box => (long)box) / boxes.Length;
                }, 256 * 1024);
                thread.Start();
                thread.Join();
                Thread.Sleep(3);
            }
        }
    }
}
