using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

#pragma warning disable 169, 649

namespace System.Runtime.CompilerServices
{
    // .NET knows this attribute by its name.
    class InlineArrayAttribute : Attribute { public InlineArrayAttribute(int length) { } }
}

namespace Calls
{
    /// <summary>Marks a struct that has no padding, though its fields do not cover it.</summary>
    class DenseAttribute : Attribute { }

    enum Small : byte { }
    enum Signed : short { }
    struct Empty { }
    struct One<A> { A a; }
    struct Two<A, B> { A a; B b; }
    struct Three<A, B, C> { A a; B b; C c; static long notAField; }
    [StructLayout(LayoutKind.Auto)] struct Auto<A, B, C> { A a; B b; C c; }
    [StructLayout(LayoutKind.Sequential, Pack = 1)] struct Packed<A, B> { A a; B b; public Packed(A a, B b) { this.a = a; this.b = b; } }
    [StructLayout(LayoutKind.Sequential, Size = 12)] struct Sized { int a; float b; }
    [StructLayout(LayoutKind.Explicit)] struct Union { [FieldOffset(0)] double a; [FieldOffset(0)] int b; [FieldOffset(8)] float c; }
    [StructLayout(LayoutKind.Explicit)] struct Gap { [FieldOffset(8)] double a; }
    [StructLayout(LayoutKind.Explicit)] struct Askew { [FieldOffset(0)] byte a; [FieldOffset(6)] int b; public Askew(byte a, int b) { this.a = a; this.b = b; } }
    [Dense] unsafe struct Floats { fixed float a[3]; }
    [Dense, InlineArray(2)] struct Inline { double a; }

    static class Plain
    {
        [MethodImpl(Park.NoInlining)]
        static void Nothing() { }

        [MethodImpl(Park.NoInlining)]
        static float Integers(bool a, char b, sbyte c, ushort d, int e, long f, IntPtr g, Small h, string i) => Made<float>.Value;

        [MethodImpl(Park.NoInlining)]
        static double Reals(float a, double b, float c, double d, int between, float e, double f, float g, double h, float i, double j) => Made<double>.Value;

        [MethodImpl(Park.NoInlining)]
        static Guid Foreign(DateTime a, decimal b, DateTimeOffset c, DayOfWeek d, KeyValuePair<string, double> e, TimeSpan f) => Made<Guid>.Value;

        [MethodImpl(Park.NoInlining)]
        static Two<long, long> LeftOver(int a, int b, int c, int d, Two<long, long> e, int f, Two<long, long> g, int h) => Made<Two<long, long>>.Value;

        [MethodImpl(Park.NoInlining)]
        static Three<long, long, long> ReferenceFirst(string a, int b) => Made<Three<long, long, long>>.Value;

        [MethodImpl(Park.NoInlining)]
        static T Echo<T>(int before, T value, double after, T again, long last) => Made<T>.Value;

        [MethodImpl(Park.NoInlining)]
        static T First<T>(T value, int after) => Made<T>.Value;

        [MethodImpl(Park.NoInlining)]
        static U Crowded<T, U>(T a, U b, Two<T, U> c, float d, T[] e, Three<long, long, long> f, One<List<T>> g, int h, T i, U j) => Made<U>.Value;

        [MethodImpl(Park.NoInlining)]
        static One<List<T>> Wrapped<T>(List<T> list) => Made<One<List<T>>>.Value;
    }

    class Class<T>
    {
        [MethodImpl(Park.NoInlining)]
        T Instance(T value, int after) => Made<T>.Value;

        [MethodImpl(Park.NoInlining)]
        static T Static(T value, int after) => Made<T>.Value;

        [MethodImpl(Park.NoInlining)]
        U Both<U>(T first, U second) => Made<U>.Value;
    }

    struct Struct<T>
    {
        [MethodImpl(Park.NoInlining)]
        T Instance(T value, int after) => Made<T>.Value;
    }
}
