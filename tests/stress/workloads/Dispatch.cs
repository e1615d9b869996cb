using System;
using System.Runtime.CompilerServices;
using System.Runtime.Intrinsics;
using static Stress;

// Makes interface calls on ever new types, and so spends its time in the stubs that resolve them.
static class Dispatch
{
    interface IFace<TKey> { object Take(Pair a, Vector128<int> b, object c, Triple d); }

    struct Left<T> { }
    struct Right<T> { }

    class Faces<T> : IFace<byte>, IFace<short>, IFace<int>, IFace<long>, IFace<float>, IFace<double>
    {
        public object Take(Pair a, Vector128<int> b, object c, Triple d) => c;
    }

    static object OfNewType()
    {
        Type seed = typeof(string);
        for (int i = 0; i < 12; i++)
            seed = (Random.Shared.Next(2) == 0 ? typeof(Left<>) : typeof(Right<>)).MakeGenericType(seed);
        return RuntimeHelpers.GetUninitializedObject(typeof(Faces<>).MakeGenericType(seed));
    }

    public static void Run()
    {
        object faces = OfNewType();
        Pair pair = new() { First = New(), Second = New() };
        ((IFace<byte>)faces).Take(pair, default, New(), new() { First = pair });
        ((IFace<short>)faces).Take(pair, default, New(), default);
        ((IFace<int>)faces).Take(pair, default, New(), default);
        ((IFace<long>)faces).Take(pair, default, New(), default);
        ((IFace<float>)faces).Take(pair, default, New(), default);
        ((IFace<double>)faces).Take(pair, default, New(), default);
    }
}
