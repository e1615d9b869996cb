// Incidents after public bug reports that need .NET's libraries. The argument names a class and
// its method. tests/programs/mono/incidents has the others, and explains the `cause:` comments.
using System;
using System.Threading;

static class Program
{
    static void Main(string[] arguments)
    {
        string[] names = arguments[0].Split('.');
        Type.GetType(names[0]).GetMethod(names[1]).CreateDelegate<Action>()();
        Thread.Sleep(Timeout.Infinite);
    }
}
