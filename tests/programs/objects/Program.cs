using System;
using System.Collections.Generic;
using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace Objects;

enum Colour : byte { Red = 1, Green = 2, Blue = 200 }

enum Temperature : short { Cold = -40, Warm = 20 }

[Flags]
enum Access { None = 0, Read = 1, Write = 2, ReadWrite = 3, Delete = 8 }

struct Point
{
    public int X, Y;
}

struct Labelled<T>
{
    public long Number;
    public T Label;
    public Point At;
}

[InlineArray(4)]
struct Four<T>
{
    T first;
}

[StructLayout(LayoutKind.Explicit)]
struct Overlay
{
    [FieldOffset(0)] public uint Whole;
    [FieldOffset(2)] public ushort High;
}

class Base<T>
{
    public T Inherited;
    int hidden = 1;

    public int Hidden => hidden;
}

unsafe class Primitives : Base<Labelled<string>>
{
    int hidden = 2;
    public bool Yes = true;
    public char Letter = 'é';
    public sbyte SByte = sbyte.MinValue;
    public byte Byte = byte.MaxValue;
    public short Short = short.MinValue;
    public ushort UShort = ushort.MaxValue;
    public int Int = int.MinValue;
    public uint UInt = uint.MaxValue;
    public long Long = long.MinValue;
    public ulong ULong = ulong.MaxValue;
    public float Float = 0.1f;
    public double Double = -2.5e-300, NotANumber = double.NaN;
    public nint Handle = 0x1234;
    public int* Pointer = (int*)0x5678;
    public string Text = "a \"b\"\n\u001b[31m 日本 😀", Empty = "", Null = null;
    public Colour Colour = Colour.Blue, Unnamed = (Colour)7;
    public Temperature Temperature = Temperature.Cold;
    public Access Access = Access.ReadWrite | Access.Delete, NoAccess = Access.None;
    public DayOfWeek Day = DayOfWeek.Friday;
    public int? Some = 5, None = null;
    public object BoxedInt = 42, BoxedEnum = Colour.Green, BoxedStruct = new Point { X = 8, Y = 9 };
    public decimal Price = -1234.50m;
    public DateTime When = new DateTime(2024, 2, 29, 13, 14, 15, 250, DateTimeKind.Utc);
    public TimeSpan Wait = new TimeSpan(1, 2, 3, 4, 500);
    public Guid Id = new("00112233-4455-6677-8899-aabbccddeeff");
    public Overlay Overlay = new() { Whole = 0x00070001 };
    public Four<string> Inline;
    public (int, string) Tuple = (3, "three");

    public string Property { get; set; } = "auto";

    public new int Hidden => hidden;

    public Primitives()
    {
        Inherited = new() { Number = 77, Label = "label", At = new() { X = -1, Y = 2 } };
        Inline[2] = "third";
    }
}

class Collections
{
    public int[] Numbers = { 1, 2, 3 };
    public string[] Words = { "one", null };
    public Labelled<string>[] Structs = { default, new() { Label = "second" } };
    public int[,] Grid = { { 1, 2, 3 }, { 4, 5, 6 } };
    public Array Shifted = Array.CreateInstance(typeof(int), new[] { 2 }, new[] { 5 });
    public byte[] Huge = new byte[1_000_000];
    public string Long = new('x', 100_000);
    public List<string> List = new(16) { "a", "b", "gone" };
    public List<int> Derived = new Scores { 10, 20 };
    public Dictionary<string, Point> Dictionary = new() { ["gone"] = default, ["here"] = new() { X = 4, Y = 5 } };
    public Dictionary<int, string> NeverFilled = new();
    public HashSet<int> Set = new() { 7, 8, 9 };
    public Queue<int> Queue = new(3);
    public Stack<int> Stack = new(new[] { 1, 2 });
    public ConcurrentDictionary<int, string> Concurrent = new() { [1] = "one", [2] = "two" };

    public Collections()
    {
        List.RemoveAt(2);
        Dictionary.Remove("gone");
        Set.Remove(8);
        for (int i = 1; i <= 4; i++)
        {
            if (Queue.Count == 3)
                Queue.Dequeue();
            Queue.Enqueue(i);
        }
    }
}

class Scores : List<int>
{
}

class Listener
{
    public string Name = "listener";

    public void Hear(int volume) { }

    public virtual void Virtual() { }

    public void Generic<T>(T item) { }

    public static void Shout(int volume) { }
}

class Delegates
{
    public Action<int> Instance = new Listener().Hear, Static = Listener.Shout, Many;
    public Action Virtual = new Listener().Virtual;
    public Action<Listener> Open = typeof(Listener).GetMethod("Virtual").CreateDelegate<Action<Listener>>();
    public Action<long> Generic = new Listener().Generic<long>;
    public Func<int> Lambda = Capture(6);
    public Func<string> Precompiled = new Version(1, 2).ToString;

    public Delegates() => Many = Instance + Static + Instance;

    static Func<int> Capture(int captured) => () => captured;
}

class Node
{
    public int Depth;
    public Node Next;
}

class Cycle
{
    public Cycle Self;
}

class Failure(string message, Exception inner) : Exception(message, inner)
{
    public int Code = 17;
}

static class Program
{
    static readonly List<object> kept = new();

    [MethodImpl(Park.NoInlining)]
    static void Inner() => throw new InvalidOperationException("inner");

    [MethodImpl(Park.NoInlining)]
    static void Outer()
    {
        try
        {
            Inner();
        }
        catch (Exception inner)
        {
            throw new Failure("outer", inner);
        }
    }

    static object Trace(Exception exception) =>
        Array.ConvertAll(new System.Diagnostics.StackTrace(exception, true).GetFrames(),
            frame => new { name = frame.GetMethod().Name, line = frame.GetFileLineNumber() });

    static void Main()
    {
        Node chain = null;
        for (int depth = 999; depth >= 0; depth--)
            chain = new Node { Depth = depth, Next = chain };
        var cycle = new Cycle();
        cycle.Self = cycle;
        kept.AddRange(new object[] { new Primitives(), new Collections(), new Delegates(), chain, cycle });
        try
        {
            Outer();
        }
        catch (Failure failure)
        {
            kept.Add(failure);
            Park.Ready(new { outer = Trace(failure), inner = Trace(failure.InnerException) });
        }
        Park.Serve();
    }
}
