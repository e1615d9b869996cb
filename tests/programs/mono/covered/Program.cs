// A comment "hits N" gives how often its line runs in a plain run.
using System;
using System.Collections.Generic;
using System.Runtime.CompilerServices;

namespace Covered
{
    public class Crate<T>
    {
        public static T Keep(T item) { return item; } // hits 4
    }

    public static class Sums
    {
        public static int Total(int count)
        {
            int total = 0; // hits 1
            for (int i = 0; i < count; i++) // hits 11
            {
                if (i % 3 == 0) // hits 10
                    total += Parts.Small.Twice(i); // hits 4
                else
                    total -= 1; // hits 6
            }
            if (total < 0) // hits 1
                Console.WriteLine("negative"); // hits 0
            return total; // hits 1
        }

        public static int Pick<T>(Dictionary<string, T> from, int size) { return size; } // hits 3
        public static int Twin<T>() { return 1; } // hits 1
        public static int Twin<T, U>() { return 2; } // hits 0
        public static int Größe() { return 3; } // hits 1
    }

    public static class Unused
    {
        public static void Never<T>(T item) { Console.WriteLine(item); } // hits 0
    }

    static class Program
    {
        [MethodImpl(MethodImplOptions.NoInlining)]
        static long Spin(long rounds)
        {
            long value = Environment.TickCount;
            Console.Out.Flush();
            while (rounds-- > 0) value = value * 31 % 1000003 + rounds; // spins
            return value;
        }

        static void InDomain(bool unload)
        {
            AppDomain domain = AppDomain.CreateDomain("other");
            domain.DoCallBack(() => Sums.Total(10));
            if (unload)
                AppDomain.Unload(domain);
        }

        static void Main(string[] arguments)
        {
            Sums.Total(10);
            Crate<int>.Keep(1);
            Crate<double>.Keep(1);
            Crate<string>.Keep("");
            Crate<object>.Keep("");
            Sums.Pick<int>(null, 1);
            Sums.Pick<string>(null, 1);
            Sums.Pick<Uri>(null, 1);
            Sums.Twin<int>();
            Sums.Größe();
            string how = arguments.Length > 0 ? arguments[0] : "";
            if (how == "domains")
            {
                InDomain(true);
                InDomain(false);
                InDomain(true);
                Sums.Total(10);
            }
            if (how == "spin")
                Spin(60000000);
            if (how == "child")
                System.IO.File.WriteAllText("out.info", new string('x', 100000) + "end_of_record\n");
            if (how == "exit")
                Environment.Exit(7);
            if (how == "throw")
                throw new InvalidOperationException();
        }
    }
}
