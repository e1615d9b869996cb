using System;
using System.Collections.Generic;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

namespace Stacks;

class Box<T>
{
    [MethodImpl(Park.NoInlining)]
    public int Run<U>(T first, U second) => Park.Here() + 1;
}

static class Names
{
    class Inner
    {
        [MethodImpl(Park.NoInlining)]
        public Inner(byte[] bytes, List<string> names, int[,] grid, ref long count)
        {
            count = Park.Here();
        }
    }

    public static void Start()
    {
        Park.Start("generic-shared", () => new Box<string>().Run("text", 42));
        Park.Start("generic-exact", () => new Box<long>().Run(1, 2.5));
        Park.Start("parameters", () => { long count = 0; _ = new Inner(null, null, null, ref count); });
        Park.Start("async", ResumeAsync);
        Park.Start("iterator", () => Numbers(3).ToList());
        Park.Start("lambda", () => WithLambda("text"));
        Park.Start("local-function", () => WithLocal(1));
        Park.Start("a name far longer than the fifteen bytes that the kernel keeps", Größe);
        Park.Start("Überweisung 送金 🙂", Größe);
        Park.Start("\u001b]0;title\u0007\u001b[2J\u009b1m\nforged line", Größe);
    }

    static void ResumeAsync()
    {
        var source = new TaskCompletionSource();
        _ = FetchAsync(source.Task, "key");
        source.SetResult();
    }

    static async Task<int> FetchAsync(Task earlier, string key)
    {
        await earlier;
        return Park.Here() + key.Length;
    }

    static IEnumerable<int> Numbers(int limit)
    {
        yield return limit;
        yield return Park.Here();
    }

    static void WithLambda(string text)
    {
        Func<int, int> lambda = extra => Park.Here() + text.Length + extra;
        lambda(1);
    }

    static int WithLocal(int captured)
    {
        return Local("text") + 1;

        int Local(string text) => Park.Here() + captured + text.Length;
    }

    static void Größe() => Park.Here();
}
