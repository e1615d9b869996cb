// Incidents and their healthy twins, for .NET and Mono. The argument names a method of `Case`,
// or a class of Samples.cs and its method.
// A comment `cause: NAME` marks the line that the verdict on that case has to name.
using System;
using System.Runtime.InteropServices;
using System.Threading;

static partial class Case
{
    const int Forever = Timeout.Infinite;
    static readonly ManualResetEventSlim never = new ManualResetEventSlim();

    [DllImport("libc")] static extern int pipe(int[] ends);
    [DllImport("libc")] static extern int dup(int descriptor);
    [DllImport("libc")] static extern int dup2(int from, int to);
    [DllImport("libc")] static extern int creat(string path, int mode);
    [DllImport("libc")] static extern int flock(int descriptor, int operation);
    [DllImport("libc")] static extern int setrlimit(int resource, long[] limits);
    [DllImport("libc")] static extern IntPtr write(int descriptor, byte[] bytes, IntPtr count);
    [DllImport("libc")] static extern IntPtr malloc(IntPtr size);
    [DllImport("libc")] static extern void free(IntPtr block);
    [DllImport("libc")] static extern IntPtr memset(IntPtr block, int value, IntPtr size);

    static readonly int output = dup(1);

    internal static void Say(string line) =>
        write(output, System.Text.Encoding.ASCII.GetBytes(line + "\n"), (IntPtr)(line.Length + 1));

    internal static Thread Start(string name, ThreadStart body, bool isBackground = true, int stack = 0)
    {
        var thread = new Thread(body, stack) { Name = name, IsBackground = isBackground };
        thread.Start();
        return thread;
    }

    static void Times(int count, Action action)
    {
        for (int i = 0; i < count; i++)
            action();
    }

    internal static void LimitDescriptors(long count) => setrlimit(7, new[] { count, count });

    // Returns once no thread but this one has run for a while.
    internal static void Settle()
    {
        for (int quiet = 0; quiet < 5; Thread.Sleep(10))
        {
            int awake = 0;
            foreach (string task in System.IO.Directory.GetDirectories("/proc/self/task"))
            {
                try { awake += System.IO.File.ReadAllText(task + "/stat").Contains(") S ") ? 0 : 1; }
                catch (System.IO.IOException) { }
            }
            quiet = awake > 1 ? 0 : quiet + 1;
        }
    }

    static void Main(string[] arguments)
    {
        Say("started");
        string[] names = arguments[0].Split('.');
        var method = names.Length == 1 ? typeof(Case).GetMethod(names[0]) : Type.GetType(names[0]).GetMethod(names[1]);
        var run = (Action)Delegate.CreateDelegate(typeof(Action), method);
        if (method.IsDefined(typeof(CrashesAttribute), false))
        {
            Say("READY");
            Console.In.ReadLine();
        }
        run();
        if (!method.IsDefined(typeof(BusyAttribute), false))
            Settle();
        if (method.IsDefined(typeof(ReturnsAttribute), false))
            return;
        Say("READY");
        Thread.Sleep(Forever);
    }
}

class CrashesAttribute : Attribute { } // after a line of input
class BusyAttribute : Attribute { }
class ReturnsAttribute : Attribute { } // and says READY by itself
