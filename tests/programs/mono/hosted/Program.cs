// What the hosts in tests/embed call.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;

namespace Hosted
{
    public enum Level : short { Low = -2, High = 7 }

    public struct Point
    {
        int x, y;
        public Point(int x, int y) { this.x = x; this.y = y; }
        public int Sum() => x + y;
        public static Point Swap(Point p) => new Point(p.y, p.x + 100);
    }

    public class Animal
    {
        public virtual string Sound() => "...";
        public class Dog : Animal { public override string Sound() => "woof"; }
    }

    public abstract class Shape { }

    public class Item
    {
        readonly long id;
        readonly string text;
        public Item(long id) { this.id = id; text = "item " + id; }
        public long Id() => text == "item " + id ? id : -1;
    }

    public class Box<T>
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public int Pass<U>(IntPtr callback) => Calls.Back(callback) + 1;

        [MethodImpl(MethodImplOptions.NoInlining)]
        public int Shared(IntPtr callback) => Pass<Item>(callback) + 1;

        public static int Open() => 0;
    }

    public static class Calls
    {
        delegate int Callback();
        static readonly Callback kept = () => Churn();

        public static long Add(int a, byte b) => a + b;
        public static double Add(double a, float b) => a + b;
        public static string Echo(string text) => text;
        public static string Long() => new string('é', 8191) + "\U0001F600" + new string('x', 70000);
        public static Level Raise(Level level, bool much) => much ? Level.High : level;
        public static void ByReference(ref int number) { }
        public static void Generic<T>() { }
        public static IntPtr Pointer() => Marshal.GetFunctionPointerForDelegate(kept);

        [MethodImpl(MethodImplOptions.NoInlining)]
        static void Inner() => throw new FormatException("inner cause");

        public static void Throw(string message)
        {
            try { Inner(); }
            catch (Exception inner) { throw new InvalidOperationException(message, inner); }
        }

        public static int Churn()
        {
            var list = new List<string>();
            for (int i = 0; i < 1000; i++)
                list.Add(i.ToString());
            GC.Collect(0);
            return list.Count;
        }

        public static void Collect() => GC.Collect();

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static int Back(IntPtr callback)
        {
            foreach (StackFrame frame in new StackTrace().GetFrames())
                if (frame.GetMethod().Module == typeof(Calls).Module || frame.GetMethod().Name == "Invoke")
                    Console.WriteLine($"own\t{frame.GetMethod().MetadataToken}");
            return Marshal.GetDelegateForFunctionPointer<Callback>(callback)() + 1; // calls back
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        public static int Share(IntPtr callback)
        {
            return new Box<string>().Shared(callback) + 1; // shares
        }

        // Reflection puts precompiled mscorlib, and the runtime's native code, between the two.
        public static int Descend(IntPtr callback)
        {
            return (int)typeof(Calls).GetMethod("Share").Invoke(null, new object[] { callback }) + 1; // reflects
        }

        public static void OnOwnThread(IntPtr callback)
        {
            var thread = new Thread(() => Marshal.GetDelegateForFunctionPointer<Callback>(callback)());
            thread.Start();
            thread.Join();
        }

        static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);

        public static int Busy()
        {
            var names = Enumerable.Range(0, 200).Select(i => (i * 7919 % 200).ToString()).ToList();
            names.Sort(StringComparer.Ordinal);
            return Fibonacci(18) + names.Count;
        }

        // Keeps the JIT's tables changing.
        public static int Compile()
        {
            var method = new System.Reflection.Emit.DynamicMethod("Made", typeof(int), null);
            var il = method.GetILGenerator();
            il.Emit(System.Reflection.Emit.OpCodes.Ldc_I4_1);
            il.Emit(System.Reflection.Emit.OpCodes.Ret);
            return ((Callback)method.CreateDelegate(typeof(Callback)))();
        }

        static void Main() { }
    }
}
