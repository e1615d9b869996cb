using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Sampled
{
    /// <summary>Does what is hard on a sampler. Each request is "NAME AMOUNT".</summary>
    static class Program
    {
        static int sum, lateAmount;
        static readonly AutoResetEvent wakeLast = new AutoResetEvent(false), lastIsDone = new AutoResetEvent(false);

        [DllImport("calls")]
        static extern double cpu_milliseconds();

        [DllImport("calls")]
        static extern void read_zeros();

        [DllImport("calls")]
        static extern int count_interruptions(int milliseconds);

        [DllImport("calls")]
        static extern int start_ring_poller();

        [DllImport("calls")]
        static extern int start_child(int starts_program);

        [DllImport("calls")]
        static extern void end_child(int pid);

        [DllImport("calls")]
        static extern void fault();

        static void Main()
        {
            Burn(1); // loads the library
            Park.Ready();
            Park.Serve(Do);
        }

        static string Do(string request)
        {
            string[] words = request.Split(' ');
            int amount = int.Parse(words[1]);
            switch (words[0])
            {
                case "burn": Burn(amount); break;
                case "duty": return Duty(amount).ToString();
                case "zeros": Zeros(amount); break;
                case "crowd": Crowd(amount); break;
                case "late-burn": lateAmount = amount; wakeLast.Set(); lastIsDone.WaitOne(); break;
                case "spin": for (int i = 0; i < amount; i++) Start(() => Burn(int.MaxValue)); break;
                case "wait": return Wait(amount).ToString();
                case "uring": return start_ring_poller().ToString();
                case "fork": return start_child(0).ToString();
                case "spawn": return start_child(1).ToString();
                case "reap": end_child(amount); break;
                case "throw": Start(() => throw new InvalidOperationException("the crash")); break;
                case "fault": Start(fault); break;
                case "fail": Environment.FailFast("the crash"); break;
                default: throw new ArgumentException(request);
            }
            return "done";
        }

        static void Start(ThreadStart body) => new Thread(body, 256 << 10) { IsBackground = true }.Start();

        [MethodImpl(Park.NoInlining)]
        static void Burn(int milliseconds)
        {
            for (double end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
                for (int i = 0; i < 200000; i++) sum = sum * 31 + i;
        }

        [MethodImpl(Park.NoInlining)]
        static int Nap(int milliseconds)
        {
            Thread.Sleep(milliseconds);
            return sum;
        }

        /// <summary>Runs a fifth of the time. Gives the milliseconds of CPU that it used.</summary>
        static int Duty(int rounds)
        {
            double began = cpu_milliseconds();
            for (int i = 0; i < rounds; i++)
            {
                Burn(2);
                Nap(8);
            }
            return (int)(cpu_milliseconds() - began);
        }

        /// <summary>Spends its CPU time in a system call.</summary>
        [MethodImpl(Park.NoInlining)]
        static void Zeros(int milliseconds)
        {
            for (double end = cpu_milliseconds() + milliseconds; cpu_milliseconds() < end;)
                read_zeros();
        }

        [MethodImpl(Park.NoInlining)]
        static int Wait(int milliseconds) => count_interruptions(milliseconds) + 0 * sum;

        /// <summary>Parks half of them in Early and then half in Late. One more waits to burn.</summary>
        static void Crowd(int count)
        {
            for (int i = 0; i < count; i++)
                Start(i < count / 2 ? new ThreadStart(Early) : Late);
            Start(() => { while (wakeLast.WaitOne()) { Burn(lateAmount); lastIsDone.Set(); } });
        }

        [MethodImpl(Park.NoInlining)]
        static void Early() => sum += Nap(-1);

        [MethodImpl(Park.NoInlining)]
        static void Late() => sum += Nap(-1);
    }
}
