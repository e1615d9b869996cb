using System;
using System.Diagnostics;
using System.Runtime.InteropServices;
using System.Threading;

namespace Rewire
{
    /// <summary>Two heartbeats: a native one, and a managed one that collections stop too.</summary>
    static class Heart
    {
        [DllImport("heart")] static extern void heart_start();
        [DllImport("heart")] static extern long heart_take_sum_us();
        [DllImport("heart")] static extern long heart_take_longest_us();

        static long longestManaged;
        static bool isBeating;

        /// <summary>What they have felt since the last call. The first call starts them.</summary>
        public static string Take()
        {
            if (!isBeating)
            {
                isBeating = true;
                heart_start();
                new Thread(Beat) { Name = "heart", IsBackground = true }.Start();
            }
            return $"{{\"sum_us\": {heart_take_sum_us()}, \"longest_us\": {heart_take_longest_us()}, " +
                   $"\"longest_managed_us\": {Interlocked.Exchange(ref longestManaged, 0)}}}";
        }

        static void Beat()
        {
            for (var clock = Stopwatch.StartNew(); ; clock.Restart())
            {
                Thread.Sleep(1);
                longestManaged = Math.Max(longestManaged, (long)(clock.Elapsed.TotalMilliseconds * 1000));
            }
        }
    }
}
