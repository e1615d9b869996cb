using System;
using System.Threading.Tasks;

namespace Debuggable;

/// <summary>Compiled as a Debug build is, so the JIT never optimises it.</summary>
public static class Entry
{
    public static void Scopes(Func<int> park, (int, string) tuple)
    {
        for (int first = 0; first < 2; first++)
        {
        }
        decimal price = 1.5m;
        Span<int> span = stackalloc int[2];
        foreach (string word in new[] { "word" })
            park();
    }

    public static async Task Hoisted(Func<int> park, int order)
    {
        string user = "ann";
        await Task.CompletedTask;
        park();
    }
}
