// Holds an object of a type that is too deeply nested to have a name, and one of a type inside it.
using System;

class Wrap<T>
{
}

static class Program
{
    public static readonly object[] kept = { Make(100), Make(50) };

    static object Make(int depth)
    {
        Type type = typeof(int);
        for (int i = 0; i < depth; i++)
            type = typeof(Wrap<>).MakeGenericType(type);
        return Activator.CreateInstance(type);
    }

    static void Main()
    {
        Park.Ready(kept.Length.ToString());
        Park.Serve();
    }
}
