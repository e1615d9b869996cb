using System;
using System.Buffers;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Text;
using static Stress;

// Loops without calls are fully interruptible, and hold references in scratch registers.
static class Loops
{
    class Link { public Link Next; public object Value; }

    public static void Run()
    {
        Link ring = new() { Value = New() };
        ring.Next = new() { Next = new() { Next = ring, Value = New() }, Value = New() };
        Use(Rotate(ring, New(), New(), New(), New(), New(), New(), New()));
        Sum(new long[512]);
        Use(Replaced(ring));
        Use(Shared(new[] { "a", "b", "c" }));
    }

    [MethodImpl(Optimised)]
    static object Rotate(Link link, object a, object b, object c, object d, object e, object f,
                         object g)
    {
        for (int i = 0; i < 50000; i++)
        {
            (a, b, c, d, e, f, g) = (b, c, d, e, f, g, (i & 8) == 0 ? a : link.Value);
            link = link.Next;
        }
        return a;
    }

    [MethodImpl(Optimised)]
    static unsafe long Sum(long[] numbers)
    {
        long sum = 0;
        for (int round = 0; round < 200; round++)
        {
            foreach (ref long number in numbers.AsSpan(1))
                sum += number++;
            fixed (long* pinned = numbers)
                for (int i = 0; i < numbers.Length; i++)
                    sum += pinned[i];
        }
        return sum;
    }

    // With tiering, this is replaced on the stack while it runs.
    [MethodImpl(NoInline)]
    static object Replaced(Link link)
    {
        Triple untracked = new() { First = New(), Last = new string('x', 2) };
        for (int i = 0; i < 100000; i++)
            link = link.Next;
        return untracked.Equals(null) ? null : link;
    }

    [MethodImpl(NoInline)]
    static T[] Shared<T>(T[] items)
    {
        T last = default;
        for (int i = 0; i < 50000; i++)
            last = items[i % items.Length];
        return new[] { last };
    }
}

// Recursion without loops, which the runtime stops by hijacking a return address. The references
// are then in the return registers.
static class Returns
{
    struct NumberFirst { public long Number; public object Value; }
    struct RealFirst { public double Real; public object Value; }

    public static void Run()
    {
        const int Depth = 13;
        Use(Object(New(), Depth));
        Interior(new int[4], Depth)++;
        Use(Both(New(), New(), Depth).Second);
        Use(Second(New(), Depth).Value, BesideReal(New(), Depth).Value);
        Slice(new byte[4], Depth)[0]++;
        Use(Buffered(New(), Depth).First, Plain(New(), Depth));
    }

    [MethodImpl(NoInline)]
    static object Object(object value, int depth) =>
        depth == 0 ? value : Object(Object(value, depth - 1), depth - 1) ?? value;

    [MethodImpl(Unoptimised)]
    static object Plain(object value, int depth) =>
        depth == 0 ? value : Plain(Plain(value, depth - 1), depth - 1);

    [MethodImpl(NoInline)]
    static ref int Interior(int[] array, int depth)
    {
        if (depth > 0)
            Interior(array, depth - 1) += Interior(array, depth - 1);
        return ref array[1];
    }

    [MethodImpl(NoInline)]
    static Pair Both(object a, object b, int depth) => depth == 0
        ? new() { First = a, Second = b }
        : new() { First = Both(b, a, depth - 1).Second, Second = Both(a, b, depth - 1).Second };

    [MethodImpl(NoInline)]
    static NumberFirst Second(object value, int depth) => depth == 0
        ? new() { Value = value }
        : new() { Number = depth, Value = Second(Second(value, depth - 1).Value, depth - 1).Value };

    [MethodImpl(NoInline)]
    static RealFirst BesideReal(object value, int depth) => depth == 0
        ? new() { Value = value }
        : new() { Value = BesideReal(BesideReal(value, depth - 1).Value, depth - 1).Value };

    [MethodImpl(NoInline)]
    static Span<byte> Slice(Span<byte> span, int depth) =>
        depth == 0 ? span : Slice(Slice(span, depth - 1), depth - 1)[..span.Length];

    [MethodImpl(NoInline)]
    static Triple Buffered(object value, int depth) => depth == 0
        ? new() { First = value }
        : new() { First = Buffered(Buffered(value, depth - 1).First, depth - 1).First };
}

// Interior pointers into the heap, the stack and native memory, also inside byref-like structs.
static class Spans
{
    ref struct Cursor
    {
        public ReadOnlySpan<char> Rest;
        public ref object Last;
        public object Owner;
    }

    [InlineArray(4)]
    struct Four { object element; }

    public static void Run()
    {
        string text = string.Join(',', Enumerable.Range(Random.Shared.Next(1000), 30));
        Four local = default;
        local[2] = New();
        var cursor = new Cursor { Rest = text, Last = ref local[1], Owner = New() };
        Parse(ref cursor, stackalloc int[Random.Shared.Next(30, 40)], new object[3]);

        var writer = new ArrayBufferWriter<byte>();
        Encoding.UTF8.GetBytes(text.AsSpan(1), writer);
        Use(Convert.ToBase64String(writer.WrittenSpan), local[2]);
    }

    [MethodImpl(NoInline)]
    static void Parse(ref Cursor cursor, Span<int> numbers, Span<object> boxes)
    {
        int comma = cursor.Rest.IndexOf(',');
        if (comma < 0)
        {
            Point(256);
            return;
        }
        numbers[0] = int.Parse(cursor.Rest[..comma]);
        cursor.Last = numbers[0];
        Cursor next = cursor with { Rest = cursor.Rest[(comma + 1)..] };
        next.Last = ref boxes[comma % boxes.Length];
        Parse(ref next, numbers[1..], boxes);
        numbers.Sort((a, b) => b - a);
    }
}
