using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Intrinsics;

namespace Calls;

public struct Two { public object First, Second; }
public struct RealThenObject { public double Real; public object Value; }
public struct Large { public object First; public long Number; public Two Rest; }
public struct Reals<T> { public T First, Second, Third; }
public struct Empty { }
public struct BesideEmpty { public Empty Nothing; public object Value; }
public struct Wrapped<T> { public T Value; public int Number; }
public ref struct Borrowed { public ref int Number; public object Owner; }
public ref struct LargeBorrowed { public Span<object> Items; public Borrowed Inner; }

[InlineArray(2)]
public struct Repeated { object element; }

[StructLayout(LayoutKind.Explicit)]
public struct Overlaid
{
    [FieldOffset(0)] public float Real;
    [FieldOffset(0)] public int Number;
    [FieldOffset(8)] public object Value;
}

public interface IShapes
{
    Large Mixed(object a, RealThenObject b, Span<byte> c, Two d, Large e, ref object f);
    T Generic<T>(T a, Wrapped<T> b);
    object Default(Two a, object b) => b;
}

// Arguments of every shape, passed in every kind of call.
public static class Signatures
{
    const MethodImplOptions NoInline = MethodImplOptions.NoInlining;

    [ThreadStatic] static object perThread;
    static Action point;

    class Shapes<TOwner> : IShapes
    {
        public static readonly object Initialised = Visit(New());

        public Large Mixed(object a, RealThenObject b, Span<byte> c, Two d, Large e, ref object f) =>
            Visit(e);

        public T Generic<T>(T a, Wrapped<T> b) => Visit(a);

        [MethodImpl(NoInline)]
        public static Large Static(TOwner a, KeyValuePair<TOwner, double> b) => Visit(new Large());
    }

    struct Boxed : IShapes
    {
        public object Value;

        public Large Mixed(object a, RealThenObject b, Span<byte> c, Two d, Large e, ref object f) =>
            Visit(e);

        public T Generic<T>(T a, Wrapped<T> b) => Visit(a);

        [MethodImpl(NoInline)]
        public object Unboxed(object a) => Visit(Value);
    }

    static object New() => new byte[8];
    static Two NewTwo() => new() { First = New(), Second = New() };
    static Large NewLarge() => new() { First = New(), Rest = NewTwo() };

    [MethodImpl(NoInline)]
    static T Visit<T>(T value)
    {
        point();
        return value;
    }

    public static void Run(Action collect)
    {
        point = collect;
        perThread = New();
        Direct();
        InHandler<IShapes>();
        Array.ConvertAll(new IShapes[1], Visit);
        foreach (IShapes shapes in new IShapes[]
                 { new Shapes<string>(), new Shapes<Two>(), new Boxed { Value = New() } })
            Dispatched(shapes);

        var inArray = new[] { new Boxed { Value = New() } };
        inArray[0].Unboxed(Shapes<Uri>.Initialised);
        Shapes<object>.Static(New(), new(New(), 1));
        Shapes<Two>.Static(NewTwo(), new(NewTwo(), 1));

        Func<Two, Large, object, object> open = (a, b, c) => Visit(c);
        (open + open)(NewTwo(), NewLarge(), perThread);
    }

    static void Dispatched(IShapes shapes)
    {
        object[] array = { New(), New() };
        shapes.Mixed(New(), new() { Value = New() }, new byte[4].AsSpan(1), NewTwo(), NewLarge(),
                     ref array[1]);
        shapes.Generic(New(), new() { Value = New() });
        shapes.Generic(NewTwo(), new() { Value = NewTwo() });
        shapes.Default(NewTwo(), New());
    }

    // A shared method's context keeps its load context alive, in the handler too.
    [MethodImpl(NoInline)]
    static T[] InHandler<T>()
    {
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException) { point(); return new T[1]; }
    }

    static void Direct()
    {
        Spilled(New(), New(), New(), New(), New(), NewTwo(), New(), New());
        Reals(1, 2, 3, 4, 5, 6, 7, new() { Value = New() }, new() { Value = New() }, New());

        var borrowed = new Borrowed { Number = ref (new int[2])[1], Owner = New() };
        int onStack = 0;
        ByRefLike(borrowed, new() { Items = new object[2], Inner = borrowed }, ref onStack,
                  __makeref((new object[1])[0]), new string('x', 3));

        Repeated repeated = default;
        (repeated[0], repeated[1]) = (New(), New());
        Unusual(default, New(), new() { Value = New() }, repeated, new() { Value = New() });
        Numbers(Vector128<int>.One, New(), Int128.One, 1, DayOfWeek.Monday, New(), NewTwo());
        Crowded(New(), New(), New(), New(), New(), New(), New(), NewTwo(), New(), NewLarge(), New());
        Aggregates(default, New(), default, New(), default, New(), default, New(), default, NewTwo(),
                   default, New(), New(), New());
        (new Large[1])[0] = LargeResult(New());
        AggregateResult(New());
        EmptyResult(New());
        VectorResult(New());
    }

    [MethodImpl(NoInline)]
    static void Spilled(object a, object b, object c, object d, object e, Two onStack,
                        object inRegister, object last) => point();

    [MethodImpl(NoInline)]
    static void Reals(double a, float b, double c, double d, double e, double f, double g,
                      RealThenObject split, RealThenObject onStack, object last) => point();

    [MethodImpl(NoInline)]
    static void ByRefLike(Borrowed a, LargeBorrowed b, ref int c, TypedReference d,
                          ReadOnlySpan<char> e) => point();

    [MethodImpl(NoInline)]
    static void Unusual(Empty a, object b, BesideEmpty c, Repeated d, Overlaid e) => point();

    [MethodImpl(NoInline)]
    static void Numbers(Vector128<int> a, object b, Int128 c, decimal d, DayOfWeek e, object f,
                        Two? g) => point();

    [MethodImpl(NoInline)]
    static void Crowded(object a, object b, object c, object d, object e, object f, object g,
                        Two onStack, object next, Large byAddress, object last) => point();

    [MethodImpl(NoInline)]
    static void Aggregates(Reals<double> a, object b, Vector256<int> c, object d, Reals<long> e,
                           object f, Reals<Vector128<float>> g, object h, Reals<Reals<float>> i,
                           Two j, Reals<float> k, object l, object m, object n) => point();

    [MethodImpl(NoInline)]
    static Large LargeResult(object a) => Visit(new Large { First = a });

    [MethodImpl(NoInline)]
    static Reals<double> AggregateResult(object a) => default;

    [MethodImpl(NoInline)]
    static Empty EmptyResult(object a) => default;

    [MethodImpl(NoInline)]
    static Vector64<int> VectorResult(object a) => default;
}
