using System;

namespace Apples
{
    /// <summary>A plug-in that differs from the other one only in its name.</summary>
    public class Entry : MarshalByRefObject
    {
        public static int Sum;

        public Entry()
        {
            for (int i = 0; i < 10000000; i++)
                Sum = Sum * 31 + i;
        }
    }
}
