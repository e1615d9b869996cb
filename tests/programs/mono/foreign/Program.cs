// Starts a native thread that makes one mistake, then collects for each line of its input.
using System;
using System.Runtime.InteropServices;

static class Program
{
    [DllImport("mistakes")]
    static extern int start_thread(string mistake);

    static void Main(string[] arguments)
    {
        Park.Ready(start_thread(arguments[0]).ToString());
        Park.Serve(_ =>
        {
            GC.Collect();
            return "collected";
        });
    }
}
