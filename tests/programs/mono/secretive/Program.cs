using System;
using System.IO;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text;

namespace Secretive
{
    class Keepsake
    {
    }

    /// <summary>Keeps its arguments, as programs do. It runs on Mono and on .NET.</summary>
    static class Program
    {
        public static string[] kept;
        public static Keepsake keepsake;

        static void Main(string[] arguments)
        {
            kept = arguments;
            keepsake = new Keepsake();
            foreach (string argument in arguments)
            {
                if (File.Exists(argument))
                    Assembly.LoadFile(argument);
            }
            Park.Ready("null");
            Park.Serve(Retitle);
            GC.KeepAlive(arguments);
        }

        /// <summary>Writes over its command line, as setproctitle does.</summary>
        static string Retitle(string title)
        {
            const int StartAfterName = 45;
            string status = File.ReadAllText("/proc/self/stat");
            string[] fields = status.Substring(status.LastIndexOf(')') + 2).Split(' ');
            long start = long.Parse(fields[StartAfterName]), end = long.Parse(fields[StartAfterName + 1]);
            var bytes = new byte[end - start];
            Encoding.UTF8.GetBytes(title).CopyTo(bytes, 0);
            Marshal.Copy(bytes, 0, (IntPtr)start, bytes.Length);
            return "done";
        }
    }
}
