// Each request loads one new type, and puts most of the heap in a static of it.
using System.Runtime.CompilerServices;

static class Defined
{
    public static long[] bulk;
}

static class Constructed<T>
{
    public static long[] bulk;
}

static class Program
{
    const int Length = 1 << 20;

    [MethodImpl(Park.NoInlining)]
    static void FillDefined() => Defined.bulk = new long[Length];

    [MethodImpl(Park.NoInlining)]
    static void FillConstructed() => Constructed<long>.bulk = new long[Length];

    static void Main()
    {
        Constructed<int>.bulk = new long[1];
        Park.Ready();
        Park.Serve(request =>
        {
            if (request == "Defined")
                FillDefined();
            else if (request == "Constructed<long>")
                FillConstructed();
            return "done";
        });
    }
}
