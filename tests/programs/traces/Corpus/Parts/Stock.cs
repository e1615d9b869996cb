// A second assembly, whose tokens also occur in the first.
using System;

namespace Parts
{
    public static class Stock
    {
        static int reserved;

        public static void Reserve(int count)
        {
            reserved += count;
            Check(reserved); //@
            reserved--;
        }

        static void Check(int count)
        {
            reserved = count;
            throw new Exception("library"); //@
        }
    }
}
