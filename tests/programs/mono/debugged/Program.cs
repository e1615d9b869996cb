using System.Diagnostics;
using System.Threading;

/// <summary>Stops in the debugger, which then calls Evaluated.</summary>
static class Program
{
    static void Evaluated()
    {
        Park.Here();
    }

    static void Stopped(int count)
    {
        Debugger.Break();
    }

    static void Main()
    {
        Park.Start("stopped", () => Stopped(42));
        Park.Ready();
        Park.Serve();
    }
}
