using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;

class Global
{
    public class Nested { }

    public static void Take(Nested nested, Global global, int? number)
    {
        throw new Exception("no namespace"); //@
    }
}

namespace Shop
{
    interface IPair<A, B>
    {
        void Set(A first, B second);
    }

    class Shelf<T> : IPair<string, List<T>>
    {
        public Shelf() { }

        public Shelf(T item)
        {
            throw new Exception("ctor T"); //@
        }

        public Shelf(List<T>[] items, ref T item)
        {
            throw new Exception("ctor lists"); //@
        }

        void IPair<string, List<T>>.Set(string first, List<T> second)
        {
            throw new Exception("explicit generic"); //@
        }

        public async Task<T> Fetch<U>(T item, U key)
        {
            await Task.Yield();
            throw new Exception("async in generic class"); //@
        }

        public T this[int index]
        {
            get
            {
                throw new Exception("indexer"); //@
            }
        }
    }

    static class More
    {
        static int sink;

        // These two print alike, and only the offset tells them apart.
        static void Twin(List<int> items)
        {
            sink = items.Count; //@
        }

        static void Twin(List<string> items)
        {
            for (int i = 0; i < 3; i++)
                sink += i * sink;
            throw new Exception("long twin"); //@
        }

        static void Größe(Money 値, Global.Nested[] nested, Dictionary<int, Money>.Enumerator entry)
        {
            throw new Exception("letters"); //@
        }

        static async Task Load(int id)
        {
            await Task.Yield();
            throw new Exception("async int"); //@
        }

        static async Task Load(string id)
        {
            await Task.Yield();
            throw new Exception("async string"); //@
        }

        static IEnumerable<int> Rows(long count)
        {
            yield return 1;
            throw new Exception("rows long"); //@
        }

        static IEnumerable<int> Rows(bool all)
        {
            yield return 1;
            throw new Exception("rows bool"); //@
        }

        static void AsyncLambda(int number)
        {
            Func<Task> work = async () =>
            {
                await Task.Yield();
                sink = number;
                throw new Exception("async lambda"); //@
            };
            work().GetAwaiter().GetResult(); //@
        }

        static void GenericLambda<T>(T item)
        {
            Array.ForEach(new[] { item }, each => //@
            {
                throw new Exception("generic lambda"); //@
            });
        }

        public static void Run()
        {
            string text = "";
            P.Try(() => Global.Take(null, null, 1)); //@
            P.Try(() => new Shelf<Money>(new Money())); //@
            P.Try(() => new Shelf<string>(null, ref text)); //@
            P.Try(() => ((IPair<string, List<int>>)new Shelf<int>()).Set("", null)); //@
            P.Try(() => new Shelf<string>().Fetch("", 1).GetAwaiter().GetResult()); //@
            P.Try(() => sink = new Shelf<int>()[0]); //@
            P.Try(() => Twin(new List<string>())); //@
            P.Try(() => Twin((List<int>)null)); //@
            P.Try(() => Größe(new Money(), null, new Dictionary<int, Money>().GetEnumerator())); //@
            P.Try(() => Load(1).GetAwaiter().GetResult()); //@
            P.Try(() => Load("").GetAwaiter().GetResult()); //@
            P.Try(() => Rows(1).ToList()); //@
            P.Try(() => Rows(true).ToList()); //@
            P.Try(() => AsyncLambda(1)); //@
            P.Try(() => GenericLambda("")); //@
            P.Try(() => Parts.Stock.Reserve(3)); //@
        }
    }
}
