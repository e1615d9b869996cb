using System;
using System.Collections.Generic;
using System.Runtime.InteropServices;
using System.Threading;

namespace Shop
{
    public class Node
    {
        public Node next;
        public long serial;
    }

    // Each of these is held in one way only, which its name gives.
    public class OnStack { }
    public class InStatic { }
    public class InStaticStruct { }
    public class InGenericStatic { }
    public class InThreadStatic { }
    public class InThreadStaticStruct { }
    public class InContextStatic { }
    public class InStrongHandle { }
    public class InOtherDomain { }
    public class InNativeRoot { }
    public class EphemeronKey { }
    public class EphemeronValue { }
    public class BehindInteriorPointer { public long first, second; }

    public class Watched { }
    public class Extinct { }
    public class Grown { }
    public class Young { public long serial; }
    public class Dead { public long first, second, third, fourth, fifth, sixth, seventh; }
    public class Neighbour { public long first = 1, second = 2, third = 3; }
    public class YoungNeighbour : Neighbour { }

    public class Doomed
    {
        public static int finalized;
        ~Doomed() { finalized++; }
    }

    /// <summary>Keeps the finalizer thread, so that the queue stays full.</summary>
    public class Blocker
    {
        public static readonly ManualResetEventSlim entered = new ManualResetEventSlim(),
                                                    released = new ManualResetEventSlim();

        ~Blocker()
        {
            entered.Set();
            released.Wait();
        }
    }

    // One type for each kind of GC descriptor. A bitmap reaches 63 words into an object.
    [StructLayout(LayoutKind.Explicit)]
    public class RunOfReferences
    {
        [FieldOffset(600)] public object first;
        [FieldOffset(608)] public object second;
    }

    [StructLayout(LayoutKind.Explicit)]
    public class Scattered
    {
        [FieldOffset(0)] public object near;
        [FieldOffset(1200)] public object far;
    }

    [StructLayout(LayoutKind.Explicit)]
    public class LargeAndPlain
    {
        [FieldOffset(9000)] public long last;
    }

    public struct Pair
    {
        public int count;
        public object item;
    }

    public struct TwoReferences
    {
        public object left, right;
    }

    [StructLayout(LayoutKind.Explicit)]
    public struct Wide
    {
        [FieldOffset(8)] public object near;
        [FieldOffset(1096)] public object far;
    }

    [StructLayout(LayoutKind.Explicit, Size = 2000)]
    public struct WideAndPlain
    {
        [FieldOffset(0)] public long first;
    }

    public enum Status : short { Open = 1, Shipped = 2 }

    public class Entity
    {
        public int id = 42;

        public virtual void Cancel() { }
    }

    public class Order : Entity, IDisposable
    {
        public string customer = "Zo\u00eb";
        public bool paid = true;
        public char grade = 'A';
        public double total = 12.5;
        public long debt = -7;
        public Status status = Status.Shipped;
        public Pair line = new Pair { count = 3, item = "tea" };
        public int? discount = 15;
        public DateTime placed = new DateTime(2020, 2, 29, 12, 0, 0, DateTimeKind.Utc);
        public Guid key = new Guid("00112233-4455-6677-8899-aabbccddeeff");
        public List<string> tags = new List<string> { "red", "green" };
        public Dictionary<string, int> stock = new Dictionary<string, int> { { "cups", 6 } };
        public int[] sizes = { 1, 2, 3 };
        public int[,] grid = { { 1, 2, 3 }, { 4, 5, 6 } };
        public Action shipped, closed;
        public Exception failure;

        public void Ship() { }

        public override void Cancel() { }

        public static void Log<T>() { }

        void IDisposable.Dispose() { }
    }

    /// <summary>No compiled code uses these, so Mono never lays out the fields of their types.</summary>
    public class Invoice
    {
        public object note;
        public decimal amount;
        public DateTimeOffset due;
    }

    public static class Cache
    {
        public static object entries, chain, order, invoice, table, young, survivors, neighbours;
        public static Pair pair;
        public static readonly List<object> grown = new List<object>();
        [ThreadStatic] public static object current;
        [ThreadStatic] public static Pair currentPair;
        [ContextStatic] public static object inContext;
    }

    public static class Cache<T>
    {
        public static object only;
    }
}
