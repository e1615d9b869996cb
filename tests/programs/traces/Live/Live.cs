// Prints the stack of a running thread, which holds both frames of an async method.
using System;
using System.Collections.Generic;
using System.Threading.Tasks;

namespace Shop
{
    struct Key { }

    class Outer<T>
    {
        public Outer(T item)
        {
            string text = "";
            Inner<string>.Show(item, ref text, new List<List<long>>[0], null, new Key(), 1); //@
        }

        class Inner<V>
        {
            static void Show<U>(T item, ref V value, List<List<U>>[] lists, int[,] grid, Key key, uint? size)
            {
                Console.WriteLine(Environment.StackTrace); //@
                Console.WriteLine("READY {}");
                Console.ReadLine(); //@
            }

            public static void Show(T item, ref V value, List<List<long>>[] lists, int[,] grid, Key key, short size)
            {
                Show<long>(item, ref value, lists, grid, key, 1u); //@
            }
        }
    }

    class Live
    {
        static async Task Start()
        {
            GC.KeepAlive(new Outer<string>("")); //@
            await Task.Yield();
        }

        static void Main()
        {
            Start().Wait(); //@
        }
    }
}
