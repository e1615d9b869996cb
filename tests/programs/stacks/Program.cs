using System.Threading;

namespace Stacks;

/// <summary>Parks one named thread in each situation that a stack walk must handle.</summary>
static class Program
{
    static void Main()
    {
        Thread.CurrentThread.Name = "main";
        Tiers.Start();
        Exceptions.Start();
        Interop.Start();
        Loading.Start();
        Names.Start();
        Park.Ready();
        Park.Serve();
    }
}
