// Without arguments: awaits each method of Awaited once, and again after a line of input.
// Given an assembly and some of its classes: prints whether the runtime runs the method of each.
using System;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Threading.Tasks;

class Awaited
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static async Task Nothing(long a, double b) => await Task.CompletedTask;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static async ValueTask<double> Real(long a)
    {
        await Task.CompletedTask;
        return 1.5;
    }

    // It has every hidden argument, so its last parameter is on the stack.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public async Task<(long, long, long)> Crowded<T>(long a, long b, long c)
    {
        await Task.CompletedTask;
        return (a, b, c + typeof(T).Name.Length);
    }
}

static class Program
{
    const long A = 0x1111111111111111, B = 0x2222222222222222, C = 0x3333333333333333;

    static string Hex(params long[] words) =>
        Convert.ToHexString(words.SelectMany(BitConverter.GetBytes).ToArray());

    static async Task AwaitEach()
    {
        await Awaited.Nothing(A, 2.5);
        await Awaited.Real(B);
        await new Awaited().Crowded<string>(A, B, C);
    }

    static bool Runs(Assembly assembly, string type)
    {
        try
        {
            MethodInfo method = assembly.GetType(type, true).GetMethod("M");
            object task = method.Invoke(null, new object[method.GetParameters().Length]);
            (task as Task)?.Wait();
            return true;
        }
        catch (Exception failure)
            when (failure.GetBaseException() is InvalidProgramException or TypeLoadException)
        {
            return false;
        }
    }

    static void Main(string[] words)
    {
        if (words.Length > 0)
        {
            foreach (string type in words[1..])
                Console.WriteLine($"{type} {Runs(Assembly.LoadFrom(words[0]), type)}");
            return;
        }
        AwaitEach().Wait();
        var calls = new[]
        {
            new { name = "Nothing", parameters = new[] { Hex(A), Hex(BitConverter.DoubleToInt64Bits(2.5)) }, result = "" },
            new { name = "Real", parameters = new[] { Hex(B) }, result = Hex(BitConverter.DoubleToInt64Bits(1.5)) },
            new { name = "Crowded", parameters = new[] { Hex(A), Hex(B), Hex(C) }, result = Hex(A, B, C + "String".Length) },
        };
        Park.Ready(calls);
        Console.ReadLine();
        AwaitEach().Wait();
        Console.ReadLine();
    }
}
