using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Threading;
using System.Threading.Tasks;

namespace Shop
{
    public class Item { public int Price = 7; }

    public struct Point { public int X, Y; }

    public class Shelf<T>
    {
        public class Slot
        {
            [MethodImpl(Park.NoInlining)]
            public int Hold<U>(T item, U[][,] grid, out int count)
            {
                return count = Park.Here() + 1;
            }
        }

        [MethodImpl(Park.NoInlining)]
        public int OfInstance(T item) => OfClass(item) + 1;

        [MethodImpl(Park.NoInlining)]
        static int OfClass(T item) => new Slot().Hold(item, new string[0][,], out int count) + count;
    }

    public class ItemShelf : Shelf<Item> { }

    public class Tenant : MarshalByRefObject
    {
        public int Stay(string word) => Park.Here() + 1;
    }

    public class Lodger : MarshalByRefObject
    {
        public void Visit(Tenant home) => home.Stay("hello");
    }

    static class Lazy
    {
        static Lazy() => Park.Here();

        [MethodImpl(Park.NoInlining)]
        public static void Touch() { }
    }

    public static class Program
    {
        delegate int Callback(int value);

        [DllImport("fixture")]
        static extern int call_back(Callback callback);

        [DllImport("fixture")]
        static extern int call_back_blindly(Callback callback);

        [DllImport("fixture")]
        static extern void start_foreign(Callback callback);

        static readonly Callback called = Called;
        static readonly Callback CalledByForeigner = value => Called(Rename("foreign"));
        static Func<string, int> conjured;
        static int zero = 0;
        static Item missing = null;

        static int Rename(string name)
        {
            Thread.CurrentThread.Name = name;
            return 0;
        }

        static int Called(int value)
        {
            return Park.Here() + value;
        }

        [MethodImpl(Park.NoInlining | MethodImplOptions.Synchronized)]
        static void Alone() => Park.Here();

        [MethodImpl(Park.NoInlining)]
        static int Recurse(int depth) => depth == 0 ? Park.Here() : Recurse(depth - 1) + 1;

        [MethodImpl(Park.NoInlining)]
        static int Weigh(int count, string label, Item item, Point point, ref long total)
        {
            int doubled = count * 2;
            string loud = label + "!";
            var span = new TimeSpan(1234);
            DayOfWeek day = (DayOfWeek)(count % 4);
            Point copy = point;
            Park.Here();
            return span.Days + (int)day + copy.Y + doubled + loud.Length + item.Price + point.X + (int)total;
        }

        static IEnumerable<int> Numbers()
        {
            yield return Park.Here();
        }

        static async Task Later()
        {
            await Task.Yield();
            Rename("pool");
            Park.Here();
        }

        static void Emitted()
        {
            var method = new DynamicMethod("Conjured", typeof(int), new[] { typeof(string) });
            ILGenerator il = method.GetILGenerator();
            il.Emit(OpCodes.Call, typeof(Park).GetMethod("Here"));
            il.Emit(OpCodes.Ret);
            conjured = (Func<string, int>)method.CreateDelegate(typeof(Func<string, int>));
            conjured("x");
        }

        static void Abroad()
        {
            AppDomain domain = AppDomain.CreateDomain("tenant");
            var lodger = (Lodger)domain.CreateInstanceAndUnwrap(typeof(Lodger).Assembly.FullName, "Shop.Lodger");
            lodger.Visit(new Tenant());
        }

        [MethodImpl(Park.NoInlining)]
        static void Fail() => throw new InvalidOperationException("out of stock", new FormatException("bad count"));

        [MethodImpl(Park.NoInlining)]
        static void InFinally(Action body)
        {
            try
            {
                try { body(); }
                finally { Park.Here(); }
            }
            catch (Exception) { }
        }

        [MethodImpl(Park.NoInlining)]
        static void InFilter(Action body)
        {
            try { body(); }
            catch (Exception) when (Park.Here() == 0) { }
        }

        static void AfterCatch()
        {
            try { Fail(); }
            catch (InvalidOperationException) { }
            InFinally(() => { });
        }

        [MethodImpl(Park.NoInlining)]
        static void Report(Exception failure) => Park.Here();

        [MethodImpl(Park.NoInlining)]
        static void InCatch(bool nested)
        {
            try { missing.Price++; }
            catch (FormatException) { }
            catch (NullReferenceException)
            {
                try { Fail(); }
                catch (InvalidOperationException) when (nested) { Park.Here(); }
                catch (Exception) { zero = 0; }
                Park.Here();
            }
        }

        [MethodImpl(Park.NoInlining)]
        static void CatchTwice(bool park)
        {
            for (int round = 0; round < 2; round++)
            {
                try { zero /= round == 0 ? zero : (new int[zero])[1]; }
                catch (DivideByZeroException) { zero = 0; }
                catch (Exception failure) when (park) { Report(failure); }
                catch (Exception) { zero = 0; }
            }
            Park.Here();
        }

        static void Main(string[] arguments)
        {
            long total = 1L << 40;
            Park.Start("generic", () => new ItemShelf().OfInstance(new Item()));
            Park.Start("generic of a struct", () => new Shelf<Point>().OfInstance(new Point()));
            Park.Start("callback", () => call_back(called));
            Park.Start("synchronized", Alone);
            Park.Start("recursion", () => Recurse(50));
            Park.Start("values", () => Weigh(21, "crate", new Item(), new Point { X = 3, Y = -4 }, ref total));
            Park.Start("iterator", () => Numbers().ToList());
            Park.Start("dynamic", Emitted);
            Park.Start("domain", Abroad);
            Park.Start("initializer", () => Lazy.Touch());
            Park.Start("reflection", () => typeof(Tenant).GetMethod("Stay").Invoke(new Tenant(), new object[] { "" }));
            Park.Start("shared library code", () => new List<Item> { null }.ForEach(_ => Park.Here()));
            Park.Start("finally", () => InFinally(Fail));
            Park.Start("filter", () => InFilter(Fail));
            Park.Start("null", () => InFinally(() => missing.Price++));
            Park.Start("division", () => InFilter(() => zero /= zero));
            Park.Start("bounds", () => InFinally(() => (new int[zero])[1]++));
            Park.Start("catch", () => InCatch(false));
            Park.Start("inner catch", () => InCatch(true));
            Park.Start("second catch", () => CatchTwice(true));
            Park.Start("past its catches", () => CatchTwice(false));
            Park.Start("caught", AfterCatch);
            Park.Start("naïve ☃ and longer than the kernel allows", () => Park.Here());
            if (arguments.Contains("blind"))
                Park.Start("blind", () => call_back_blindly(called));
            Park.Expect(2);
            start_foreign(CalledByForeigner);
            Later().GetAwaiter();
            Park.Ready();
            Park.Serve();
        }
    }
}
