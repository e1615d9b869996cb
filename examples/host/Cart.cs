using System;
using System.Threading;

namespace Shop
{
    public class Cart
    {
        int items;

        public int Add(string name, int count)
        {
            if (count < 1)
                throw new ArgumentException($"cannot add {count} of {name}");
            return Interlocked.Add(ref items, count);
        }

        public override string ToString() => $"{items} items";
    }
}
