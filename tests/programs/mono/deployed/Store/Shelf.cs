using System;
using System.Runtime.CompilerServices;

namespace Store
{
    public class Page
    {
        public readonly byte[] Text = new byte[100];
    }

    public class Shelf
    {
        readonly Page[] pages;

        public Shelf(int count)
        {
            pages = new Page[count];
            for (int i = 0; i < count; i++)
                pages[i] = new Page();
        }

        [MethodImpl(MethodImplOptions.NoInlining)]
        public int Visit(Func<int> visitor) => visitor() + pages.Length;
    }
}
