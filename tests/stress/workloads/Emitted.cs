using System;
using System.Linq;
using System.Linq.Expressions;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using static Stress;

// The first call through a MethodInfo is made by the runtime, and later ones by emitted code.
static class Reflection
{
    class Target
    {
        public Target(object argument) => Point();

        public Triple Method(Pair pair, ref object reference, Triple large, int? number,
                             string text, out Pair result)
        {
            Point();
            result = pair;
            return large;
        }

        public static T Generic<T>(T value) => Point() ? value : default;
    }

    public static void Run()
    {
        // A collection empties the cache of members, so this is often a new MethodInfo.
        MethodInfo method = typeof(Target).GetMethod(nameof(Target.Method));
        object target = Activator.CreateInstance(typeof(Target), New());
        var pair = new Pair { First = New(), Second = New() };
        for (int i = 0; i < 3; i++)
            method.Invoke(target, new[] { pair, New(), new Triple { First = New() }, 1, "", null });

        MethodInfo generic = typeof(Target).GetMethod(nameof(Target.Generic));
        generic.MakeGenericMethod(typeof(Pair)).Invoke(null, new object[] { pair });
        ParameterExpression parameter = Expression.Parameter(typeof(object));
        MethodCallExpression call = Expression.Call(generic.MakeGenericMethod(typeof(object)),
                                                    parameter);
        Use(Expression.Lambda<Func<object, object>>(call, parameter).Compile()(New()));
    }
}

// A tail call that needs more stack than its caller had goes through a buffer of the thread's,
// which the collector scans. C# cannot ask for one. With a span among the arguments, .NET 8 itself
// sometimes reports a stale pointer and crashes.
static class TailCalls
{
    delegate object Start(object value, ref byte interior);

    public static void Run()
    {
        Start[] starts = { Emit(nameof(Wide)), Emit(nameof(WideGeneric)) };
        for (int i = 0; i < 20000; i++)
            Use(starts[i % 2](New(), ref (new byte[4])[1]));
    }

    static Start Emit(string name)
    {
        MethodInfo callee = typeof(TailCalls).GetMethod(name);
        if (callee.IsGenericMethod)
            callee = callee.MakeGenericMethod(typeof(object));
        var method = new DynamicMethod("Tail" + name, typeof(object),
                                       new[] { typeof(object), typeof(byte).MakeByRefType() },
                                       typeof(TailCalls));
        ILGenerator il = method.GetILGenerator();
        foreach (Type type in callee.GetParameters().Select(parameter => parameter.ParameterType))
            il.Emit(type == typeof(object) ? OpCodes.Ldarg_0 : OpCodes.Ldarg_1);
        il.Emit(OpCodes.Tailcall);
        il.Emit(OpCodes.Call, callee);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Start>();
    }

    [MethodImpl(NoInline)]
    public static object Wide(object a, ref byte b, object c, object d, object e, ref byte f,
                              object g, object h) => Point(16384) && b == f ? h : a;

    [MethodImpl(NoInline)]
    public static object WideGeneric<T>(T a, ref byte b, T c, T d, T e, ref byte f, T g, T h) =>
        new[] { a, h };
}
