// At each request, makes Mono free and replace its table of compiled code and its threads' records.
using System;
using System.Collections.Generic;
using System.Reflection.Emit;
using System.Threading;

static class Program
{
    // More than a chunk of the table holds, so that the table is copied.
    const int Methods = 70;
    static readonly List<Action> compiled = new List<Action>();

    static void Compile()
    {
        var method = new DynamicMethod("Nothing", null, null);
        method.GetILGenerator().Emit(OpCodes.Ret);
        compiled.Add((Action)method.CreateDelegate(typeof(Action)));
    }

    static void Main()
    {
        Thread guest = null;
        var leave = new SemaphoreSlim(0);
        Park.Ready();
        Park.Serve(request =>
        {
            for (int i = 0; i < Methods; i++)
                Compile();
            if (guest == null)
            {
                (guest = new Thread(() => leave.Wait()) { IsBackground = true }).Start();
                return "came";
            }
            leave.Release();
            guest.Join();
            guest = null;
            return "left";
        });
    }
}
