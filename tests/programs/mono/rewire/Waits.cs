using System.Threading;
using System.Threading.Tasks;

namespace Rewire
{
    /// <summary>
    /// Two threads wait for a lock each, which a third holds. Then each holds the one that the other
    /// waited for. They never deadlock, but the waits of one instant and the owners of the next do.
    /// </summary>
    static class Locks
    {
        static readonly object[] locks = { new object(), new object() };
        static readonly object meeting = new object();
        static long arrivals;
        static bool areHeldHere;

        /// <summary>Waits for the other two. A Barrier would wake now and then, and disturb the quiet.</summary>
        static void Meet()
        {
            lock (meeting)
            {
                long all = (arrivals++ / 3 + 1) * 3;
                Monitor.PulseAll(meeting);
                while (arrivals < all)
                    Monitor.Wait(meeting);
            }
        }

        public static void Start()
        {
            for (int i = 0; i < locks.Length; i++)
            {
                int index = i;
                new Thread(() => Cross(locks[index], locks[1 - index])) { Name = "crosser", IsBackground = true }.Start();
            }
            Meet();
        }

        static void Cross(object first, object second)
        {
            while (true)
            {
                lock (second)
                {
                    Meet();
                    Meet();
                }
                Meet();
                Meet();
                lock (first) { }
                Meet();
            }
        }

        public static void Advance()
        {
            if (areHeldHere)
            {
                Monitor.Exit(locks[0]);
                Monitor.Exit(locks[1]);
                Meet();
            }
            else
            {
                Meet();
                Meet();
                Monitor.Enter(locks[0]);
                Monitor.Enter(locks[1]);
            }
            Meet();
            areHeldHere = !areHeldHere;
        }
    }

    /// <summary>Async methods that never end: some never resume, and some await one young task after another.</summary>
    static class Awaits
    {
        public const int Sleepers = 200, Relays = 20;

        static readonly TaskCompletionSource<int>[] sources = new TaskCompletionSource<int>[Relays + Sleepers];

        public static void Start()
        {
            for (int i = 0; i < sources.Length; i++)
                (i < Relays ? Relay(i) : Sleep(i)).GetAwaiter();
        }

        static Task Renew(int index) => (sources[index] = new TaskCompletionSource<int>()).Task;

        static async Task Sleep(int index) => await Renew(index);

        static async Task Relay(int index)
        {
            while (true)
                await Renew(index);
        }

        /// <summary>The method runs on this thread until it awaits again.</summary>
        public static void Resume(int relay) => sources[relay].SetResult(0);
    }
}
