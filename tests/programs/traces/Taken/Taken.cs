// Prints two stacks of its own thread, and an exception that was thrown at offset 0.
using System;
using System.Diagnostics;

namespace Shop
{
    class Taken
    {
        static void Log<T>(T label) => Console.WriteLine($"{label}\n{new StackTrace(1)}");

        static void Direct()
        {
            Console.WriteLine("direct");
            Console.WriteLine(new StackTrace());
        }

        static void Helped()
        {
            Console.WriteLine();
            Log("helped");
        }

        static void Fail()
        {
            throw new Exception("thrown");
        }

        static void Main()
        {
            Direct();
            Helped();
            try { Fail(); }
            catch (Exception failure) { Console.WriteLine(failure); }
        }
    }
}
