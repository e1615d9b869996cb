// Prints one short trace. mono-symbolicate is at its fastest on so small an assembly.
using System;

namespace Shop
{
    class Cart
    {
        void Check(string item, int count)
        {
            throw new InvalidOperationException(item); //@
        }

        void Add(string item, int count)
        {
            Check(item, count); //@
        }

        static void Main()
        {
            try
            {
                new Cart().Add("Out of stock", 1); //@
            }
            catch (Exception exception)
            {
                Console.WriteLine(exception);
            }
        }
    }
}
