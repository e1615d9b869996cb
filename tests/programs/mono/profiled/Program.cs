using System;
using System.Diagnostics;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Profiled
{
    /// <summary>Does a job for each request, "NAME AMOUNT". Amounts are of CPU time,
    /// in milliseconds, so a loaded machine changes no answer.</summary>
    static class Program
    {
        const string Hostile = "</text><script>alert(1)</script>]]>;'\"&\n\u001b[2J\uffff\u4e16\u754c";
        const int ThreadCpuClock = 3;
        static int sum;

        struct Timespec
        {
            public long Seconds, Nanoseconds;
        }

        delegate int Callback(int value);

        [DllImport("libc")]
        static extern int clock_gettime(int clock, out Timespec time);

        [DllImport("relay")]
        static extern int relay(Callback callback, int value);

        [DllImport("apples")]
        static extern uint apples(uint rounds);

        [DllImport("onions")]
        static extern uint onions(uint rounds);

        static void Main(string[] arguments)
        {
            for (int i = 0; i < 3; i++)
                Park.Start("sleeper", () => Park.Here());
            Park.Ready();
            Park.Serve(Do);
        }

        static string Do(string request)
        {
            string[] words = request.Split(' ');
            int amount = int.Parse(words[1]);
            switch (words[0])
            {
                case "split": return Split(amount);
                case "rounds": return Rounds(amount);
                case "mixed": Mixed(amount); break;
                case "deep": Descend(int.Parse(words[2]), amount); break;
                case "hostile": Repeat(amount, Emit(Hostile)); break;
                case "namesakes": Namesakes(amount); break;
                case "threads": Threads(amount); break;
                case "doze": Thread.Sleep(amount); break;
                case "listen": Listen(); break;
                case "once": Churn.RunOnce(words[2], words[3], amount); break;
                case "litter": Churn.Litter(amount); break;
                case "keep": Churn.Keep(words[2], amount); break;
                default: Churn.Run(words[0], amount); break;
            }
            return "done";
        }

        public static double CpuMilliseconds()
        {
            Timespec time;
            clock_gettime(ThreadCpuClock, out time);
            return time.Seconds * 1e3 + time.Nanoseconds / 1e6;
        }

        public static void Repeat(int amount, Action job)
        {
            for (double end = CpuMilliseconds() + amount; CpuMilliseconds() < end;)
                job();
        }

        /// <summary>Gives the share of its CPU time that Seventy took, in percent.</summary>
        static string Split(int amount)
        {
            double seventy = 0, thirty = 0;
            while (seventy + thirty < amount)
            {
                seventy += Seventy();
                thirty += Thirty();
            }
            return Math.Round(100 * seventy / (seventy + thirty), 2).ToString(System.Globalization.CultureInfo.InvariantCulture);
        }

        // One loop has no call, and so no safepoint, for long. The other is all calls.
        [MethodImpl(Park.NoInlining)]
        static double Seventy()
        {
            double began = CpuMilliseconds(), used;
            while ((used = CpuMilliseconds() - began) < 70)
                for (int i = 0; i < 200000; i++) sum = sum * 31 + i; // the hot line
            return used;
        }

        [MethodImpl(Park.NoInlining)]
        static double Thirty()
        {
            double began = CpuMilliseconds(), used;
            while ((used = CpuMilliseconds() - began) < 30)
                for (int i = 0; i < 2000; i++) Spin(20);
            return used;
        }

        [MethodImpl(Park.NoInlining)]
        static void Spin(int rounds)
        {
            for (int i = 0; i < rounds; i++)
                sum = sum * 31 + i;
        }

        /// <summary>A fixed amount of work under 40 frames. Gives the microseconds that it took.</summary>
        static string Rounds(int count)
        {
            Stopwatch watch = Stopwatch.StartNew();
            Nest(40, count);
            return ((long)(watch.Elapsed.TotalMilliseconds * 1000)).ToString();
        }

        [MethodImpl(Park.NoInlining)]
        static int Nest(int depth, int count)
        {
            if (depth > 0)
                return Nest(depth - 1, count) + sum;
            for (int i = 0; i < count; i++)
                Spin(100000);
            return 0;
        }

        // These two are apart from Do, as Mono loads a library when it compiles a caller.
        [MethodImpl(Park.NoInlining)]
        static void Mixed(int amount) => relay(CalledBack, amount);

        [MethodImpl(Park.NoInlining)]
        static void Namesakes(int amount) => Repeat(amount, () => { apples(1000000); onions(1000000); });

        static int CalledBack(int amount)
        {
            Repeat(amount, () => Spin(200000));
            return 0;
        }

        /// <summary>Each frame takes over a kilobyte.</summary>
        [MethodImpl(Park.NoInlining)]
        static unsafe int Descend(int depth, int amount)
        {
            byte* room = stackalloc byte[1024];
            return (depth == 0 ? CalledBack(amount) : Descend(depth - 1, amount)) + room[depth % 1024];
        }

        static void Threads(int amount)
        {
            for (int used = 0; used < amount; used += 40)
            {
                Thread[] pair = { new Thread(ShortLived), new Thread(ShortLived) };
                Array.ForEach(pair, thread => thread.Start());
                Array.ForEach(pair, thread => thread.Join());
            }
        }

        static void ShortLived() => Repeat(20, () => Spin(200000));

        /// <summary>Sleeps at the same depth for two callers, each until a line of input.</summary>
        static void Listen()
        {
            ListenFirst();
            ListenAgain();
        }

        [MethodImpl(Park.NoInlining)]
        static int ListenFirst() => AwaitLine() + 1;

        [MethodImpl(Park.NoInlining)]
        static int ListenAgain() => AwaitLine() + 1;

        [MethodImpl(Park.NoInlining)]
        static int AwaitLine()
        {
            Console.ReadLine();
            return sum;
        }

        /// <summary>A dynamic method that counts down. Its code is the same whatever its name.</summary>
        public static Action Emit(string name)
        {
            var method = new DynamicMethod(name, null, Type.EmptyTypes);
            ILGenerator il = method.GetILGenerator();
            Label again = il.DefineLabel();
            il.DeclareLocal(typeof(int));
            il.Emit(OpCodes.Ldc_I4, 6000000);
            il.Emit(OpCodes.Stloc_0);
            il.MarkLabel(again);
            foreach (OpCode code in new[] { OpCodes.Ldloc_0, OpCodes.Ldc_I4_1, OpCodes.Sub, OpCodes.Dup, OpCodes.Stloc_0 })
                il.Emit(code);
            il.Emit(OpCodes.Brtrue, again);
            il.Emit(OpCodes.Ret);
            return (Action)method.CreateDelegate(typeof(Action));
        }
    }
}
