using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using System.Threading;

/// <summary>Keeps threads in every kind of code that Mono runs, for stops at random moments.</summary>
static class Program
{
    interface IShape { int Area(); }
    struct Square : IShape { public int Side; public int Area() => Side * Side; }
    class Circle : IShape { public int Area() => 3; }

    delegate int Comparer(IntPtr left, IntPtr right);

    [DllImport("libc")]
    static extern void qsort(int[] items, IntPtr count, IntPtr size, Comparer compare);

    static volatile int sink;
    static int[] nothing = null;

    [MethodImpl(Park.NoInlining)]
    static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);

    static void Compute() => sink += Fibonacci(16);

    static void Dispatch()
    {
        IShape[] shapes = { new Square { Side = 2 }, new Circle() };
        Func<IShape, int> measure = shape => shape.Area();
        for (int i = 0; i < 1000; i++)
            sink += measure(shapes[i & 1]);
    }

    static void Allocate()
    {
        var table = new Dictionary<string, List<int>>();
        for (int i = 0; i < 50; i++)
            table[i.ToString()] = Enumerable.Range(0, 20).Select(x => x * i).ToList();
        sink += new StringBuilder().AppendFormat("{0:x} {1}", sink, DateTime.MinValue).Length + table.Count;
    }

    static void CallNative()
    {
        int[] items = Enumerable.Range(0, 64).Reverse().ToArray();
        qsort(items, (IntPtr)items.Length, (IntPtr)sizeof(int), (a, b) => Marshal.ReadInt32(a) - Marshal.ReadInt32(b));
    }

    static void Throw()
    {
        for (int i = 0; i < 4; i++)
        {
            try
            {
                try { sink += i == 0 ? nothing[0] : i == 1 ? 1 / (i - 1) : i == 2 ? (new int[1])[i] : throw new Exception("x"); }
                finally { Compute(); }
            }
            catch (Exception) when (Fibonacci(10) > 0) { sink++; }
        }
    }

    static void Emit()
    {
        var method = new DynamicMethod("Made", typeof(int), new[] { typeof(int) }, typeof(Program), true);
        ILGenerator il = method.GetILGenerator();
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Call, ((Func<int, int>)Fibonacci).Method);
        il.Emit(OpCodes.Ret);
        sink += ((Func<int, int>)method.CreateDelegate(typeof(Func<int, int>)))(18);
    }

    static void Work(Action[] jobs)
    {
        for (;;)
            foreach (Action job in jobs)
                job();
    }

    /// <summary>With an argument, it only computes.</summary>
    static void Main(string[] arguments)
    {
        Action[] jobs = arguments.Length > 0 ? new Action[] { Compute }
                                             : new Action[] { Compute, Dispatch, Allocate, CallNative, Throw, Emit };
        var started = new ManualResetEventSlim();
        new Thread(() => Work(jobs.Concat(new Action[] { started.Set }).ToArray()), 256 * 1024)
            { Name = "worker", IsBackground = true }.Start();
        started.Wait();
        Park.Ready();
        Park.Serve();
    }
}
