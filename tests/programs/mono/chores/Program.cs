using System;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Chores
{
    /// <summary>Keeps the runtime and the class library at work. A request is "NAME MILLISECONDS", of CPU
    /// time, so a loaded machine changes no answer.</summary>
    static class Program
    {
        const int ProcessCpuClock = 2, ThreadCpuClock = 3;
        static readonly object gate = new object();
        static readonly object[] slate = new object[100000];
        static object[] kept;
        static int sum;

        struct Timespec
        {
            public long Seconds, Nanoseconds;
        }

        [DllImport("libc")]
        static extern int clock_gettime(int clock, out Timespec time);

        static void Main()
        {
            // These leave a pool and a timer's thread with nothing to do.
            Task.Delay(1).Wait();
            var timer = new Timer(_ => sum++, null, int.MaxValue, int.MaxValue);
            Monitor.Enter(gate);
            Park.Expect(1);
            ThreadPool.QueueUserWorkItem(_ => Blocked());
            Park.Ready();
            Park.Serve(Do);
            GC.KeepAlive(timer);
        }

        [MethodImpl(Park.NoInlining)]
        static void Blocked()
        {
            Park.Record();
            lock (gate)
                sum++;
        }

        static string Do(string request)
        {
            string[] words = request.Split(' ');
            int amount = int.Parse(words[1]);
            switch (words[0])
            {
                case "collect": Collect(amount); break;
                case "allocate": Allocate(amount); break;
                case "compile": Compile(amount); break;
                case "wipe": Wipe(amount); break;
                case "await": Task.Run(() => Outer(amount)).Wait(); break;
                default: Query(amount); break;
            }
            return "done";
        }

        static double CpuMilliseconds(int clock = ThreadCpuClock)
        {
            Timespec time;
            clock_gettime(clock, out time);
            return time.Seconds * 1e3 + time.Nanoseconds / 1e6;
        }

        [MethodImpl(Park.NoInlining)]
        static void Collect(int amount)
        {
            kept = Enumerable.Range(0, 100000).Select(_ => new object()).ToArray();
            // A collector may work on threads of its own.
            for (double end = CpuMilliseconds(ProcessCpuClock) + amount; CpuMilliseconds(ProcessCpuClock) < end;)
                GC.Collect();
        }

        [MethodImpl(Park.NoInlining)]
        static void Allocate(int amount)
        {
            kept = new object[2000];
            for (double end = CpuMilliseconds() + amount; CpuMilliseconds() < end;)
                for (int i = 0; i < kept.Length; i++)
                    kept[i] = new byte[2000];
        }

        struct Left<T> { }

        struct Right<T> { }

        [MethodImpl(Park.NoInlining)]
        static void Compile(int amount) => Branch<int>(20, CpuMilliseconds() + amount);

        /// <summary>Each call is of a method that has yet to be compiled.</summary>
        [MethodImpl(Park.NoInlining)]
        static void Branch<T>(int depth, double end)
        {
            if (depth > 0 && CpuMilliseconds() < end)
            {
                Branch<Left<T>>(depth - 1, end);
                Branch<Right<T>>(depth - 1, end);
            }
            for (int i = 0; i < depth; i++)
                sum = Math.Max(sum % 1000, i) * 31 + Math.Min(sum / 7, depth);
        }

        /// <summary>Works in the runtime's own code, but neither allocates nor compiles. .NET does the
        /// spinning there, and Mono the clearing.</summary>
        [MethodImpl(Park.NoInlining)]
        static void Wipe(int amount)
        {
            for (double end = CpuMilliseconds() + amount; CpuMilliseconds() < end;)
                Thread.SpinWait(2000);
            for (double end = CpuMilliseconds() + amount; CpuMilliseconds() < end;)
                Array.Clear(slate, 0, slate.Length);
        }

        [MethodImpl(Park.NoInlining)]
        static void Spin(int amount)
        {
            for (double end = CpuMilliseconds() + amount; CpuMilliseconds() < end;)
                for (int i = 0; i < 200000; i++)
                    sum = sum * 31 + i;
        }

        /// <summary>Goes on in Inner's frames, since that one's end resumes it.</summary>
        static async Task Outer(int amount)
        {
            var signal = new TaskCompletionSource<bool>();
            Task inner = Inner(signal.Task);
            Task rest = Rest(inner, amount);
            signal.SetResult(true);
            await rest;
        }

        static async Task Inner(Task signal) => await signal;

        static async Task Rest(Task inner, int amount)
        {
            await inner;
            Spin(amount);
        }

        [MethodImpl(Park.NoInlining)]
        static void Query(int amount) => sum += new[] { amount }.Select(Weigh).Where(each => each > 0).Sum();

        [MethodImpl(Park.NoInlining)]
        static int Weigh(int amount)
        {
            Spin(amount);
            return 1;
        }
    }
}
